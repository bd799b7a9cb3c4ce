"""Other sizes of a problem with no CASES, whose own may run to gigabytes.

`literals` finds the integers that could be changed, `trace` tries a change without computing
anything, `dimensions` tells from that which are sizes, and `search`, `stretching` and `choices`
pick values.
"""

from course_utils._problem.resizing.choices import common_part, nearest, ragged, small, stretched

__all__ = ["common_part", "nearest", "ragged", "small", "stretched"]
