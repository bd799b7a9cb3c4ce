"""The fused-course command. Each subcommand is the `run` of the file that has its name."""

import pkgutil
import sys

from course_utils._cli.parser import make_parser
from course_utils._host.errors import CourseError, as_interrupted


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # not every locale has a ✓
    parser = make_parser()
    options, others = parser.parse_known_args()
    options.for_jupyter = others
    if others and (options.command != "lab" or options.copy_only):
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        status = pkgutil.resolve_name(options.run)(options)
    except (CourseError, OSError) as error:
        parser.exit(2, f"fused-course: {error}\n")
    except KeyboardInterrupt as interrupt:
        print(f"Interrupted: {as_interrupted(interrupt)}", file=sys.stderr)
        sys.excepthook = lambda *_: None
        raise KeyboardInterrupt from None  # Python then dies of SIGINT, which ends a shell's loop
    if status is not None:
        sys.exit(status)
