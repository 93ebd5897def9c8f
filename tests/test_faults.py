import pytest
from pydantic import ValidationError

from crossmode.analyses.jobs import SPECS
from crossmode.faults import faults_in, summary


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"x": "d"}, "x: It should be an object or a list, but is 'd'."),
        ({"seed": "a"}, "seed: It should be a valid integer, but is 'a'."),
        ({"models": []}, "models: It is empty. Give at least one item, or leave the field out."),
        (
            {"models": [{"method": "cca", "alpha": 1e300}]},
            "models.0.alpha: It should be at most 1e+100, but is 1e+300.",
        ),
        ({"x": {}}, "x.dataset: This is required."),
        (
            {"analysis": "Predict"},
            "analysis: It should be one of 'predict', 'associate', but is 'Predict'. Did you mean "
            "'predict'?",
        ),
    ],
)
def test_a_fault_is_one_sentence_that_shows_what_was_received(change, said):
    spec = {"analysis": "predict", "x": {"dataset": "d"}, "y": {"dataset": "d"}} | change
    with pytest.raises(ValidationError) as caught:
        SPECS.validate_python(spec)
    assert summary(faults_in(caught.value.errors(), spec)) == said
