"""Examples for the OpenAPI description."""

from fastapi.openapi.models import Example

IMAGING = {"dataset": "dataset_0665a1f3c2d4e8a41f09b7c3"}
PHENOTYPES = {"dataset": "dataset_0665a1f3c9b1725e80d3a6f4"}
DATA = {
    "x": IMAGING,
    "y": {**PHENOTYPES, "columns": ["FIQ", "VIQ", "PIQ"]},
    "confounds": {**PHENOTYPES, "columns": ["AGE_AT_SCAN", "SITE_ID"]},
}

SPECS = {
    "predict": Example(
        summary="Compare three models by cross-validation",
        value={
            "analysis": "predict",
            **DATA,
            "models": [{"method": "rrr"}, {"method": "cca"}, {"method": "pls"}],
            "cv": {"scheme": "shuffle", "splits": 100, "test_fraction": 0.25},
        },
    ),
    "associate": Example(
        summary="Test the modes of a behaviour PLS",
        value={
            "analysis": "associate",
            "method": "pls",
            **DATA,
            "permutations": 1000,
            "bootstraps": 500,
        },
    ),
}
NEW_SUBJECTS = {
    "predict": Example(summary="Predict new subjects", value={"x": IMAGING}),
    "validate": Example(summary="Also compare with their true scores", value=DATA),
}
