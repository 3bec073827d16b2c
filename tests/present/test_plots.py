import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import hazardlang as hz
from hazardlang.present.kinds import PLOT_KINDS

AWKWARD = ["$x^$ & <b>", "_hidden"]


def lines(figure, panel=0):
    return {line.get_label(): line.get_xydata().T for line in figure.axes[panel].lines}


@pytest.fixture(scope="module")
def awkward():
    random = np.random.default_rng(0)
    data = {"time": random.exponential(size=60), "event": np.ones(60), "<script>$a$": AWKWARD * 30}
    return hz.compile("# </pre><script>\nlinear eta: 1 + `<script>$a$`\nh(t) = exp(eta)").fit(data)


def test_survival_shows_the_fit_and_the_numbers_at_risk(weibull, examples):
    figure = weibull.plot()
    times, drawn = lines(figure)["yes"]
    intercept, slope, shape = map(float, weibull.params.values())
    assert drawn == pytest.approx(np.exp(-((times / np.exp(intercept + slope)) ** shape)))
    data = np.genfromtxt(examples / "data/mastectomy.csv", delimiter=",", names=True, dtype=None)
    assert len(figure.axes[1].texts) > 8
    for text in figure.axes[1].texts:
        time, place = text.get_position()
        own = data["time"][data["metastized"] == ["no", "yes"][place]]
        assert int(text.get_text()) == (own >= time).sum()


def test_a_proportional_hazard_ratio_is_flat_beside_other_covariates(examples):
    text = "linear eta: 1 + factor(sex) + age\nparam k > 0\nH(t) = t ^ k * exp(eta)"
    fit = hz.compile(text, "time = time, event = status").fit(examples / "data/kidney.csv")
    ratio = lines(fit.plot("hazard-ratio"))["sex = 2"][1]
    assert ratio == pytest.approx(np.exp(float(fit.params["eta[sex=2]"])))


def test_a_weibull_is_straight_on_its_paper(weibull):
    times, drawn = lines(weibull.plot("probability"))["no"]
    assert np.diff(drawn) / np.diff(np.log(times)) == pytest.approx(float(weibull.params["shape"]))


@pytest.mark.parametrize("observe", ["entry = entry, time = time, event = 1", "lower = a, upper = b"])
def test_the_data_follow_a_true_model(observe):
    random = np.random.default_rng(1)
    entry = random.uniform(0, 2, 4000).clip(1) * ("entry" in observe)
    time = np.sqrt(entry**2 + 4 * random.exponential(size=4000))
    data = {"entry": entry, "time": time, "a": np.floor(time * 8) / 8, "b": np.ceil(time * 8) / 8}
    fit = hz.compile("param k > 0\nH(t) = k * t ^ 2", observe).fit(data)
    times, steps = fit.plot().axes[0].lines[1].get_xydata().T
    assert steps == pytest.approx(np.exp(-(times**2) / 4), abs=0.03)
    residual, cumulative = fit.plot("residuals").axes[0].lines[0].get_xydata().T
    assert cumulative[residual < 2] == pytest.approx(residual[residual < 2], abs=0.12)


@pytest.mark.parametrize("kind", sorted(set(PLOT_KINDS) - {"time-varying"}))
def test_every_kind_draws_a_posterior_and_leaves_matplotlib_as_it_was(sampled, kind, tmp_path):
    before = dict(matplotlib.rcParams.copy())
    sampled.plot(kind, tmp_path / "plot.svg")
    assert len([*ElementTree.parse(tmp_path / "plot.svg").iterfind(".//{*}path")]) > 5
    assert {**matplotlib.rcParams.copy(), "backend": 0} == {**before, "backend": 0}


def test_a_coefficient_over_time(examples):
    text = "linear eta: 1 + log(t) + metastized + metastized:log(t)\nH(t) = exp(eta)"
    fit = hz.compile(text).fit(examples / "data/mastectomy.csv")
    axes = next(axes for axes in fit.plot("time-varying").axes if "yes" in axes.get_title("left"))
    times, drawn = axes.lines[0].get_xydata().T
    level, slope = (float(fit.params[f"eta[metastized=yes{rest}]"]) for rest in ("", ":log(t)"))
    assert drawn == pytest.approx(level + slope * np.log(times))


@pytest.mark.parametrize(("name", "magic"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_suffix_picks_the_format(weibull, tmp_path, name, magic):
    weibull.plot("cumhaz", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(magic)


def test_names_stay_text_in_a_plot(awkward, tmp_path):
    awkward.plot(path=tmp_path / "a.svg")
    texts = [(e.text or "").strip() for e in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")]
    assert [texts.count(name) for name in (*AWKWARD, "<script>$a$")] == [2, 2, 1]


def test_many_rows_make_a_small_file(tmp_path):
    time = np.random.default_rng(0).exponential(size=100_000)
    hz.compile("param a > 0\nh(t) = a").fit({"time": time, "event": time < 3}).plot(path=tmp_path / "a.svg")
    assert (tmp_path / "a.svg").stat().st_size < 150_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "survivl"}, "did you mean 'survival'"),
        ({"path": "a.gif"}, ".png, .svg or .pdf"),
        ({"by": "metastised"}, "did you mean `metastized`"),
        ({"kind": "trace"}, "needs posterior draws"),
        ({"kind": "time-varying"}, "no coefficient of this model changes"),
        ({"horizon": -1}, "above 0"),
    ],
)
def test_refusals(weibull, options, message):
    with pytest.raises(hz.HazardError, match=re.escape(message)):
        weibull.plot(**options)


def test_all_cause_survival_is_not_drawn_beside_relative_survival():
    data = {"time": np.arange(1, 21), "event": np.ones(20), "expected": np.full(20, 0.01)}
    fit = hz.compile("param a > 0\nh(t) = a", "background = expected").fit(data)
    (axes,) = fit.plot().axes
    assert (axes.get_ylabel(), len(axes.lines)) == ("Relative survival", 1)
    assert "(relative survival)" in fit.summary()


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_names_stay_text(awkward, tmp_path):
    markup = awkward.to_html(tmp_path / "fit.html")
    assert (tmp_path / "fit.html").read_text(encoding="utf-8") == markup
    page = Page(markup)
    assert "math" in page.tags
    assert not page.tags & {"script", "b", "link"}
    assert "eta[`<script>$a$`=_hidden]" in page.text
    assert "# </pre><script>" in page.text
    assert len(page.links) == 6
    for link in page.links:
        image = ElementTree.fromstring(base64.b64decode(link.removeprefix("data:image/svg+xml;base64,")))
        assert image.tag.endswith("svg")


def test_a_loaded_fit_shows_what_it_can(weibull, tmp_path):
    weibull.save(tmp_path / "fit")
    loaded = hz.load_fit(tmp_path / "fit")
    assert lines(loaded.plot())["yes"] == pytest.approx(lines(weibull.plot())["yes"])
    page = Page(loaded.to_html())
    assert "Cumulative hazard" in page.text
    assert "residuals" not in page.text


def test_a_notebook_gets_the_tables_and_the_plot(awkward):
    page = Page(awkward._repr_html_())
    assert "eta[`<script>$a$`=_hidden]" in page.text
    assert not page.tags & {"script", "html", "img"}
    assert awkward.plot()._repr_png_().startswith(b"\x89PNG")


def test_the_page_refuses_a_column_that_is_not_there(weibull):
    with pytest.raises(hz.DataError, match="no column `nowhere`"):
        weibull.to_html(by="nowhere")
