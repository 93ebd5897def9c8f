"""Every method, option and interface, on shapes that nothing was tuned to."""

SHAPES = {
    "small": (70, 45, 3),
    "wide": (210, 5_300, 11),
    "square": (520, 500, 9),
    "tall": (4_700, 190, 17),
    "wide×10": (210, 53_000, 11),
    "tall×10": (47_000, 190, 17),
}
SPLITS = 10
PREDICT_PERMUTATIONS = 20


def training_sizes(case: str, n: int) -> list[int]:
    """Of one split's fits. A learning curve's smaller sizes are fitted twice, for stability."""
    whole = int(n * (1 - 1 / SPLITS))
    if case != "learning_curve":
        return [whole]
    halved = [round(n // 2 * 0.5 ** (step / 1.5)) for step in range(5)]
    return [whole] * 2 + [size for size in halved if size >= 8] * 2
