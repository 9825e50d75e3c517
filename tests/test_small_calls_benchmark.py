import numpy as np
import pytest

from benchmarks.small_calls.__main__ import BANDS, main
from benchmarks.small_calls.work import all_work


@pytest.mark.parametrize("work", list(all_work()), ids=lambda work: work.title)
def test_numpy_does_the_same_work(work):
    values = (*work.draw(np.random.default_rng(0), 1000), 7 if work.is_seeded else None)
    ours = work.ours(*values)
    for idiom in work.idioms:
        theirs = idiom(*values)
        assert ours.shape == theirs.shape
        if work.title.startswith(("random", "dropout")):
            # Six standard errors of the difference between the means.
            assert abs(ours.mean() - theirs.mean()) < 6 * theirs.std() * (2 / ours.size) ** 0.5
        else:
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.slow
def test_a_run_prints_every_row(capsys):
    main(["--rounds", "1"])
    text = capsys.readouterr().out
    for title in (*(work.title for work in all_work()), "Geometric mean of the headline ops"):
        assert text.count(f"| {title} |") == len(BANDS)
    assert "| Import, and draw from random_gamma |" in text
