"""Other sizes of a problem with no CASES, whose own may run to gigabytes.

`literals` finds the integers that could be changed, `trace` tries a change without computing
anything, `dimensions` tells from that which are sizes, and `search` and `choices` pick values.
"""

from course_utils._problem.resizing.choices import nearest, ragged, small

__all__ = ["nearest", "ragged", "small"]
