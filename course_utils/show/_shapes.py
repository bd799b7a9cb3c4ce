"""What the illustrations draw with. Like a chart's, their shapes stretch with the window."""

from course_utils._display.bar_chart import text


def centred(x: float, y: float, words: str, kind: str = "muted") -> str:
    return text(f"{x:.2f}%", y, words, kind, "middle")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
