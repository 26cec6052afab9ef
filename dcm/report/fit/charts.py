"""The charts of one fit. Each is drawn from one of the fit's tables."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dcm.report.drawing import marks
from dcm.report.drawing.chart import as_chart
from dcm.report.drawing.panel_grid import ONE_COLUMN, TWO_COLUMNS, PanelGrid
from dcm.report.drawing.styles import COLOURS, GREY, INK, LINE_HEIGHT, REFERENCE_LINE, series_style
from dcm.report.drawing.text_sizes import text_width

LONGEST_VECTOR_LABEL = 8
_TRACE_POINTS = 300


@as_chart
def mastery_rates(frame: pd.DataFrame) -> Figure:
    """Draw the mastery rates as bars, or with a mark for each group where there are several.

    The frame has the columns `attribute` and `rate`, and perhaps `group`, `lower` and `upper`.
    """
    place, names = pd.factorize(frame["attribute"])
    member, groups = pd.factorize(frame["group"] if "group" in frame else np.zeros(len(frame)))
    legend = {str(name): series_style(index) for index, name in enumerate(groups)} if len(groups) > 1 else {}
    row_height = max(16 if len(names) < 16 else LINE_HEIGHT, min(5.5 * len(groups) + 6, 40) if legend else 0)
    grid = PanelGrid(width=min(260 + max(text_width(str(name)) for name in names), TWO_COLUMNS))
    (axes,) = grid.axes
    marks.show_percentages(axes)
    grid.name_rows(axes, list(names))
    y, rate = place + 0.7 * ((member + 0.5) / len(groups) - 0.5), frame["rate"].to_numpy(float)
    if not legend:
        marks.add_bars(axes, rate, horizontal=True)
    if "lower" in frame:
        axes.hlines(y, frame["lower"].to_numpy(float), frame["upper"].to_numpy(float), INK)
    for index, style in enumerate(legend.values()):
        marks.add_marks(axes, rate[member == index], y[member == index], style)
    return grid.finish(x_title="Share who master the attribute", legend=legend, height=row_height * len(names))


@as_chart
def item_ranges(frame: pd.DataFrame) -> Figure:
    """Draw a line for each row of `fit.guess_slip()`, from the non-masters' chance of success to the masters'."""
    most_columns = 3 if max(text_width(str(name)) for name in frame["item"]) < 60 else 2
    rows = -(-len(frame) // min(-(-len(frame) // 15), most_columns))
    parts = [frame[start : start + rows] for start in range(0, len(frame), rows)]
    legend = {"All required attributes": series_style(0), "None of them": series_style(1)}
    grid = PanelGrid([""] * len(parts), len(parts), share_y=False)
    for axes, part in zip(grid.axes, parts, strict=True):
        marks.show_probabilities(axes, "x")
        grid.name_rows(axes, [*part["item"], *[""] * (rows - len(part))])
        y, ends = np.arange(len(part)), (1 - part["slip"].to_numpy(float), part["guess"].to_numpy(float))
        axes.hlines(y, *ends, GREY)
        for x, style in zip(ends, legend.values(), strict=True):
            marks.add_marks(axes, x, y, style)
    return grid.finish(x_title="Chance of success", legend=legend, height=rows * LINE_HEIGHT)


@as_chart
def item_profiles(frame: pd.DataFrame) -> Figure:
    """Draw a panel for each item of `fit.success_probabilities()`, with a bar for each latent group."""
    frame = frame.assign(mastered=frame["group"].str.count("1"), place=pd.factorize(frame["item"])[0])
    frame = frame.sort_values(["place", "mastered", "group"], ascending=[True, True, False])
    parts = {str(item): part for item, part in frame.groupby("item", sort=False)}
    grid = PanelGrid(list(parts), 4, share_x=False)
    marks.show_probabilities(grid.axes[0], "y")
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        grid.name_columns(axes, list(part["group"]))
        marks.add_bars(axes, part["estimate"].to_numpy(float))
        if "lower" in part:
            axes.vlines(np.arange(len(part)), part["lower"].to_numpy(float), part["upper"].to_numpy(float), INK)
    return grid.finish(y_title="Chance of success", height=58)


@as_chart
def option_profiles(frame: pd.DataFrame) -> Figure:
    """Draw a panel for each item of `fit.option_probabilities()`, with each option's chances by latent group."""
    legend = {label: series_style(index, joined=True) for index, label in enumerate(sorted(set(frame["option"])))}
    parts = {f"{item} (key {part['option'].iloc[0]})": part for item, part in frame.groupby("item", sort=False)}
    grid = PanelGrid(list(parts), 4, share_x=False)
    marks.show_probabilities(grid.axes[0], "y")
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        groups = sorted(sorted(set(part["group"]), reverse=True), key=lambda group: group.count("1"))
        grid.name_columns(axes, groups)
        for option, chances in part.pivot(index="group", columns="option", values="estimate").loc[groups].items():
            axes.plot(range(len(groups)), chances.to_numpy(float), markersize=3, **legend[str(option)]._asdict())
    return grid.finish(y_title="Chance of the option", legend=legend, height=58)


@as_chart
def mesa_figure(table: pd.DataFrame, threshold: float) -> Figure:
    """Draw a panel for each item of `fit.pvaf()`, with its own q-vector and the best of each size, by rising PVAF."""
    frame = table[table["current"] | ~table.duplicated(["item", "n_attributes"], keep="last")]
    if len(frame["q"].iloc[0]) > LONGEST_VECTOR_LABEL:
        frame = frame.assign(q=[",".join(str(k + 1) for k, bit in enumerate(q) if bit == "1") for q in frame["q"]])
    parts = {str(item): part for item, part in frame.groupby("item", sort=False)}
    best, present = series_style(0), series_style(1)
    grid = PanelGrid(list(parts), 3, share_x=False)
    marks.show_probabilities(grid.axes[0], "y", top=1.05)
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        x, y, current = np.arange(len(part)), part["pvaf"].to_numpy(), part["current"].to_numpy()
        grid.name_columns(axes, list(part["q"]))
        marks.add_level(axes, threshold)
        axes.plot(x, y, color=best.color)
        marks.add_marks(axes, x[~current], y[~current], best)
        marks.add_marks(axes, x[current], y[current], present, size=5.5)
    legend = {"Best of its size": best, "Present q-vector": present, f"PVAF {threshold:g}": REFERENCE_LINE}
    return grid.finish(x_title="q-vector", y_title="PVAF", legend=legend)


@as_chart
def traces(frame: pd.DataFrame, parameters: list[str]) -> Figure:
    """Draw these columns of `fit.traces()`, with a line for each chain. Discarded iterations are grey."""
    chains = [chain[:: -(-len(chain) // _TRACE_POINTS)] for _, chain in frame.groupby("chain")]
    grid = PanelGrid(parameters, 3, width=TWO_COLUMNS if len(parameters) > 1 else ONE_COLUMN, share_y=False)
    marks.show_whole_numbers(grid.axes[0].xaxis)
    for index, chain in enumerate(chains):
        iteration, kept = chain["iteration"].to_numpy(), chain["kept"].to_numpy(bool)
        for axes, name in zip(grid.axes, parameters, strict=True):
            for part, colour in ((~kept, GREY), (kept, COLOURS[index % len(COLOURS)])):
                if part.any():
                    axes.plot(iteration[part], chain[name].to_numpy()[part], color=colour, linewidth=0.5)
    return grid.finish(x_title="Recorded iteration", height=62)


@as_chart
def transitions(parts: dict[str, pd.DataFrame]) -> Figure:
    """Draw the gains and losses of each attribute, with a panel for each titled part of `fit.transitions()`."""
    legend = {"Non-masters who gain it": series_style(0), "Masters who lose it": series_style(1)}
    grid, names = PanelGrid(list(parts), 3, width=TWO_COLUMNS), _attributes_of(parts)
    marks.show_percentages(grid.axes[0])
    grid.name_rows(grid.axes[0], list(names))
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        for name, shift, style in zip(("gain", "loss"), (-0.17, 0.17), legend.values(), strict=True):
            y = names.get_indexer(part["attribute"]) + shift
            axes.hlines(y, part[f"{name}_lower"].to_numpy(float), part[f"{name}_upper"].to_numpy(float), INK)
            marks.add_marks(axes, part[name].to_numpy(float), y, style)
    return grid.finish(x_title="Share", legend=legend, height=len(names) * 1.5 * LINE_HEIGHT)


@as_chart
def covariate_effects(parts: dict[str, pd.DataFrame]) -> Figure:
    """Draw the effect on each attribute, with a panel for each titled part of `fit.covariate_effects()`."""
    grid, names = PanelGrid(list(parts), 3, width=TWO_COLUMNS, share_x=False), _attributes_of(parts)
    grid.name_rows(grid.axes[0], list(names))
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        y = names.get_indexer(part["attribute"])
        axes.plot([0, 0], [-0.5, len(names) - 0.5], color=GREY)
        axes.hlines(y, part["lower"].to_numpy(float), part["upper"].to_numpy(float), INK)
        marks.add_marks(axes, part["estimate"].to_numpy(float), y, series_style(0))
    return grid.finish(x_title="Log odds of mastery", height=len(names) * LINE_HEIGHT)


def _attributes_of(parts: dict[str, pd.DataFrame]) -> pd.Index:
    return pd.Index(dict.fromkeys(name for part in parts.values() for name in part["attribute"]).keys())
