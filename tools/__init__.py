"""For people who edit the course."""
