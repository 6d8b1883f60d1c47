"""The data behind the figures of `explore --report`."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from stream_outliers.arrays import Floats, Ints
from stream_outliers.charts.page import render_page
from stream_outliers.offline.explore import clusters
from stream_outliers.offline.explore.analysis import Analysis
from stream_outliers.offline.explore.choices import CLUSTERINGS, VALUE_RULES, Choices
from stream_outliers.offline.explore.dataset import Dataset
from stream_outliers.offline.explore.lines import rule_line
from stream_outliers.offline.explore.neighbours import Neighbours, sample_rows
from stream_outliers.offline.explore.output import context_of
from stream_outliers.offline.explore.scores import lof
from stream_outliers.offline.explore.scoring import usual_k

ROWS_DRAWN = 1_500
OUTLIERS_DRAWN = 500
FEWEST_EXPLAINED = 5
_BINS = 60


def render_report(title: str, data: Dataset, choices: Choices, analysis: Analysis) -> bytes:
    """A large table is drawn as a sample of its rows, with its worst outliers added."""
    outliers = int(analysis.flagged.sum())
    worst = analysis.worst_first()[: min(max(outliers, FEWEST_EXPLAINED), OUTLIERS_DRAWN)]
    neighbours = analysis.neighbours
    all_points = neighbours.points if neighbours else data.points(choices.scale)
    drawn = np.union1d(sample_rows(len(all_points), ROWS_DRAWN), worst)
    points = all_points[drawn]
    if choices.method == "lof":
        factors = analysis.scores[drawn]
    else:
        factors = lof(neighbours)[drawn] if neighbours else lof(_among(points, "lof"))
    page = {
        "title": title,
        "method": analysis.method,
        "rule": analysis.rule,
        "line": analysis.line,
        "row_count": len(all_points),
        "rejected": data.rejected,
        "outlier_count": outliers,
        "fields": data.fields,
        "rows": data.rows[drawn].tolist(),
        "values": data.values[drawn].T.tolist(),
        "context": context_of(data, drawn),
        "scores": analysis.scores[drawn].tolist(),
        "worst": [(int(drawn.searchsorted(row)), analysis.explain(row)) for row in worst],
        "lof": factors.round(3).tolist(),
        **_clustering(data, choices, analysis, drawn, points),
        "pca": _principal_components(points, np.flatnonzero(~analysis.flagged[drawn])),
        "histogram": _histogram(analysis, choices),
    }
    return render_page("explore", page)


def _among(points: Floats, method: str, k: int | None = None) -> Neighbours:
    k = min(k or usual_k(method, *points.shape), len(points) - 1)
    return Neighbours(points, k, np.arange(len(points)))


def _clustering(
    data: Dataset, choices: Choices, analysis: Analysis, drawn: Ints, points: Floats
) -> dict[str, Any]:
    """The analysis's own clusters if it made any, and otherwise those of the rows drawn."""
    own = analysis.neighbours if choices.method in CLUSTERINGS else None
    neighbours = own or _among(points, "dbscan")
    eps = choices.eps or clusters.knee_eps(neighbours)
    if analysis.clusters is None:
        found = clusters.dbscan(neighbours, eps)
    else:
        found = analysis.clusters[drawn]
    if analysis.clusters is not None and analysis.ordering:
        rows, reachability = analysis.ordering
        valleys = analysis.clusters[rows]
    else:
        # Only the order is taken: OPTICS cut at eps can differ from DBSCAN at a cluster's edge.
        _, (visits, reachability) = clusters.optics(_among(points, "optics", neighbours.k), eps)
        rows, valleys = drawn[visits], found[visits]
    return {
        "clusters": found.tolist(),
        "clustering": "OPTICS" if choices.method == "optics" else "DBSCAN",
        "k": neighbours.k,
        "eps": eps,
        "k_distances": np.sort(neighbours.kth_distance[neighbours.reference]).tolist(),
        "own_k_distances": neighbours.kth_distance[drawn if own else slice(None)].tolist(),
        "optics": {
            "rows": data.rows[rows].tolist(),
            "reachability": reachability.tolist(),
            "cut_at_eps": choices.method != "optics" or choices.eps is not None,
            "clusters": valleys.tolist(),
            "outliers": analysis.flagged[rows].tolist(),
        },
    }


def _principal_components(points: Floats, ordinary: Ints) -> dict[str, Any] | None:
    """The plane of the ordinary rows, which outliers would otherwise turn toward themselves."""
    if points.shape[1] < 2:
        return None
    varied = len(np.unique(points[ordinary], axis=0)) > 2
    model = PCA(2, random_state=0).fit(points[ordinary] if varied else points)
    return {
        "positions": model.transform(points).T.tolist(),
        "loadings": (model.components_.T * np.sqrt(model.explained_variance_)).tolist(),
        "shares": model.explained_variance_ratio_.tolist(),
    }


def _histogram(analysis: Analysis, choices: Choices) -> dict[str, Any]:
    """Counts of all the scores, in bins of equal ratio if a few scores dwarf the rest."""
    scores, lines = analysis.scores, {}
    if choices.method not in VALUE_RULES:
        rule = "sd" if choices.threshold == "clever" else choices.threshold or "mad"
        lines[f"{rule.upper()} in one pass"] = rule_line(scores, rule, choices.multiplier, 1)
        lines[f"{rule.upper()} with 2T"] = rule_line(scores, rule, choices.multiplier)
    lines = {name: line for name, line in lines.items() if line != analysis.line}
    lines[analysis.rule] = analysis.line
    least, most = min(scores.min(), *lines.values()), max(scores.max(), *lines.values())
    positive = scores[scores > 0]
    logarithmic = bool(len(positive) and most > 5 * np.quantile(positive, 0.75))
    if logarithmic:
        least = max(least, np.quantile(positive, 0.01) / 2)
    bins = min(_BINS, 2 * len(scores))
    edges = (np.geomspace if logarithmic else np.linspace)(least, most, bins + 1)
    places = (edges.searchsorted(scores) - 1).clip(0, bins - 1)
    return {
        "logarithmic": logarithmic,
        "edges": edges.tolist(),
        "counts": np.bincount(places, minlength=bins).tolist(),
        "outliers": np.bincount(places[analysis.flagged], minlength=bins).tolist(),
        "lines": [(name, line, int((scores > line).sum())) for name, line in lines.items()],
    }
