import pytest

from crossmode.core.parallel import generator


@pytest.mark.parametrize(
    ("seed", "draw"),
    [(0, 978225941), (7, 19964005), (2**32, 776562965), (2**40 + 5, 828145656)],
)
def test_a_seed_draws_what_it_did_for_stored_jobs(seed, draw):
    """The draws are those of numpy 2.4 for the entropy [seed, 3, b"kfold"]."""
    assert generator(seed, "kfold", 3).integers(10**9) == draw
