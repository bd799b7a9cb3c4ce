"""Makes a Unix account for each learner, and prints NAME,PASSWORD for each new one."""

import argparse
import grp
import os
import pwd
import re
import secrets
import subprocess
import sys

GROUP = "fused-course"  # jupyterhub_config.py admits its members

# JupyterHub turns a login into lower case before it looks for the account.
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,31}")


def enrol(names: list[str]) -> None:
    enrolled = {name for group in grp.getgrall() if group.gr_name == GROUP for name in group.gr_mem}
    accounts = {account.pw_name for account in pwd.getpwall()}
    groups = {GROUP, *(group.gr_name for group in grp.getgrall())}
    new = [name for name in dict.fromkeys(names) if name not in enrolled]
    for name in new:
        if not _NAME.fullmatch(name):
            sys.exit(f"{name!r} must be a-z, then at most 31 of a-z, 0-9, _ and -.")
        if name in accounts:
            sys.exit(f"{name} already has an account. To admit it: usermod -aG {GROUP} {name}")
        if name in groups:
            sys.exit(f"{name} is the name of a group, so it cannot be a learner's.")
    if os.geteuid() != 0:
        sys.exit("Only root can make accounts.")

    subprocess.run(["groupadd", "--force", GROUP], check=True)
    for name in new:
        password = secrets.token_hex(6)
        options = ["--create-home", "--key=HOME_MODE=0700", "--shell=/bin/bash", "--no-log-init"]
        subprocess.run(["useradd", *options, f"--groups={GROUP}", name], check=True)
        subprocess.run(["chpasswd"], input=f"{name}:{password}", text=True, check=True)
        print(f"{name},{password}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="+", help="those enrolled are left alone")
    enrol(parser.parse_args().names)
