"""Each family is a .cu file of launchers, and a module whose WORKS say what they are given."""
