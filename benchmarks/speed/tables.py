"""A million stored predictions, fetched over HTTP, beside pandas writing them from memory."""

import io

import numpy as np
import pandas as pd

from benchmarks.harness import Comparison, median_seconds, planted, running_service


def csv_download() -> Comparison:
    x, y = planted(20_000, 100, 50)
    with running_service() as service:
        job = service.run(
            {
                "analysis": "predict",
                "x": service.upload(x, "x"),
                "y": service.upload(y, "y"),
                "models": [{"method": "ols"}],
                "cv": {"scheme": "kfold", "splits": 10},
            }
        )
        frame = service.table(job, "predictions").to_pandas()

        def download() -> bytes:
            return service.http.get(f"/v1/jobs/{job['id']}/tables/predictions?format=csv").content

        seconds = median_seconds(download)
        read_back = pd.read_csv(io.BytesIO(download()), float_precision="round_trip")
    np.testing.assert_array_equal(read_back["predicted"], frame["predicted"])
    return Comparison(
        work=f"{len(frame):,} predictions as CSV",
        peer="pandas.to_csv",
        seconds=seconds,
        peer_seconds=median_seconds(lambda: frame.to_csv(index=False), runs=3, warm_up=False),
        target=2,
    )


ROWS = {"csv-download": csv_download}
