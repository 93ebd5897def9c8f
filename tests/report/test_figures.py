import io
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from crossmode.report.drawing import render_chart
from crossmode.report.figures import chart_named, charts_of
from tests.support.report_cases import AWKWARD, datasets, predict, result_of
from tests.support.studies import run_job


def drawn(case, name):
    figure = Figure(layout="constrained")
    chart_named(result_of(case), name).draw(figure)
    return figure.axes


def row_names(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def filled_rows(axes):
    dots = [line for line in axes.lines if line.get_marker() == "o" and line.get_mfc() != "white"]
    return {row_names(axes)[int(row)] for line in dots for row in line.get_ydata()}


@pytest.mark.parametrize(
    ("case", "names"),
    [
        ("predict", "accuracy correlation predictions modes sweep-1 learning-curve"),
        ("classify", "confusion-1 confusion-2"),
        ("pls", "components scores held-out loadings-1 networks-1 edges-1"),
        ("cca", "components scores held-out loadings-1 slices-1"),
        ("pls untested", "components scores loadings-1 signals-1"),
        ("pls on surfaces", "components scores loadings-1 structures-1"),
        ("task_pls", "components scores design-scores held-out loadings-1"),
    ],
)
def test_a_job_has_the_figures_that_its_spec_and_data_allow(case, names):
    assert [chart.name for chart in charts_of(result_of(case))] == names.split()


def test_dots_are_filled_for_what_was_planted():
    assert filled_rows(drawn("predict", "accuracy")[0]) == {"memory", "speed"}
    y, x = drawn("pls", "loadings-1")
    assert filled_rows(y) == {"memory", "speed"}
    assert filled_rows(x) == {"Def_2~Def_1", "Def_3~Def_1", "Def_3~Def_2"}
    assert not any(map(filled_rows, drawn("pls null", "loadings-1")))


def test_a_figure_of_a_failed_component_says_that_it_may_be_noise():
    assert "may be noise" in chart_named(result_of("pls null"), "loadings-1").caption
    assert "may be noise" not in chart_named(result_of("pls"), "loadings-1").caption


def test_the_scatter_leaves_out_the_confounds_part_and_colours_each_subject_by_its_label():
    table = result_of("predict").tables["predictions"].to_pandas()
    table = table[(table.model == "cca") & (table.target == "memory")]
    expected = (table.predicted - table.baseline).groupby(table.id, observed=True).mean()
    scores = datasets()["scores"]
    diagnosis = dict(zip(scores.cells("id"), scores.cells("diagnosis"), strict=True))
    controls, patients, _ = drawn("predict", "predictions")[0].lines
    for line, level in ((controls, "control"), (patients, "patient")):
        own = [value for subject, value in expected.items() if diagnosis[subject] == level]
        assert sorted(line.get_ydata()) == pytest.approx(sorted(own))


def test_an_r2_far_below_the_axis_is_given_as_a_number():
    few = {"dataset": "voxels", "columns": ["voxel_[3-7]_[0-2]_[0-3]"]}
    result = run_job(predict(y=["luck"], models=[{"method": "ols"}]) | {"x": few}, **datasets())
    figure = Figure()
    chart_named(result, "accuracy").draw(figure)
    r2 = result.tables["summary"]["r2"][0].as_py()
    assert r2 < -2
    assert [text.get_text() for text in figure.axes[0].texts] == [f"← −{-r2:.2f}"]


def test_the_matrix_is_ordered_by_network_and_the_planted_block_is_marked():
    matrix, blocks = drawn("pls", "edges-1")[0], drawn("pls", "networks-1")[0]
    assert row_names(matrix) == row_names(blocks) == ["Def", "Mot", "Vis"]
    strong = np.abs(matrix.images[0].get_array().filled(0)) > 0.6
    assert np.argwhere(strong).tolist() == [[a, b] for a in range(3) for b in range(3) if a != b]
    assert blocks.collections[0].get_offsets().tolist() == [[0, 0]]


def test_slices_put_the_subjects_right_on_the_right_whatever_the_files_orientation():
    panels = {axes.get_title(): axes for axes in drawn("cca", "slices-1") if axes.images}
    axial = np.abs(panels["z = 0"].images[0].get_array()).mean(axis=0)
    assert (axial > 0.5).tolist() == [False] * 5 + [True] * 3
    assert np.abs(panels["x = 10"].images[0].get_array()).min() > 0.5


def test_surfaces_show_each_vertex_in_its_structures_row_and_colour_the_planted_ones():
    (axes,) = drawn("pls on surfaces", "structures-1")
    grey, *coloured = (line.get_xydata() for line in axes.lines if line.get_marker() == "o")
    found = np.vstack(coloured)
    assert row_names(axes) == ["CortexLeft", "CortexRight"]
    assert len(grey) + len(found) == 40
    # The lower half of the second row holds the last ten vertices.
    assert (np.abs(found[found[:, 1] > 1, 0]) > 0.6).tolist() == [True] * 10
    assert np.abs(grey[:, 0]).max() < 0.4


@pytest.mark.parametrize(
    ("case", "name"), [("predict awkward", "predictions"), ("pls awkward", "loadings-1")]
)
def test_awkward_names_are_plain_text_in_every_format(case, name):
    chart = chart_named(result_of(case), name)
    svg = ElementTree.fromstring(render_chart(chart, "svg"))
    assert set(AWKWARD[:4]) <= {text.text for text in svg.iterfind(".//{*}text")}
    assert not svg.findall(".//{*}script")
    assert Image.open(io.BytesIO(render_chart(chart, "png"))).info["dpi"][0] == pytest.approx(
        300, 1e-3
    )
    pdf = render_chart(chart, "pdf")
    assert b"/CIDFontType2" in pdf
    assert b"/Type3" not in pdf


def test_threads_draw_the_same_bytes_and_the_users_settings_neither_matter_nor_change():
    chart = chart_named(result_of("pls"), "components")
    alone = render_chart(chart, "svg")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        with ThreadPoolExecutor(3) as pool:
            assert set(pool.map(render_chart, [chart] * 3, ["svg"] * 3)) == {alone}
        assert matplotlib.rcParams["font.size"] == 30
