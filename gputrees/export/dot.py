"""One tree in Graphviz's DOT language."""

import html
import json
import os
from pathlib import Path
from typing import Any

from .boxes import Style, boxes_of, legend_of
from .members import as_shown


def dot_text(text: str) -> str:
    """Graphviz reads backslashes even in HTML labels."""
    return html.escape(text).replace("\\", "\\\\")


def dot_label(rows: list[str]) -> str:
    return (
        '<<table border="0" cellspacing="0">'
        + "".join(f"<tr>{row}</tr>" for row in rows)
        + "</table>>"
    )


def export_graphviz(
    model: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    member: int = 0,
    show_missing: bool = False,
    positive: Any = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = False,
    node_ids: bool = True,
    proportion: bool = False,
    rotate: bool = True,
    rounded: bool = True,
    special_characters: bool = False,
    precision: int = 4,
    fontname: str = "Helvetica",
) -> Any:
    """A tree, or one member of an ensemble, in the DOT language; or None, if it goes to `out_file`.

    `show_missing` and `positive` are as in `plot_tree`, and the other options are scikit-learn's.
    """
    fitted = as_shown(model, feature_names, class_names, show_missing).as_members()
    style = Style(filled, node_ids, proportion, precision, label, impurity, positive)
    boxes = boxes_of(fitted, member, max_depth, style)
    font = json.dumps(fontname, ensure_ascii=False)
    lines = [
        "digraph tree {",
        f"rankdir={'LR' if rotate else 'TB'};",
        f'node [shape=box, style="{"rounded," * rounded}filled", fontname={font}, fontsize=10];',
    ]
    for node, condition, details, bar, fill, parents in boxes:
        if special_characters:
            condition = [line.replace("<=", "\u2264").replace(">=", "\u2265") for line in condition]
        rows = [f"<td><b>{dot_text(line)}</b></td>" for line in condition]
        rows += [f"<td>{dot_text(line)}</td>" for line in details]
        if bar:
            cells = "".join(
                f'<td bgcolor="{colour}" width="{round(120 * share)}" height="8"></td>'
                for colour, share in bar
            )
            rows.append(
                '<td><table border="0" cellspacing="0" cellpadding="0">'
                f"<tr>{cells}</tr></table></td>"
            )
        lines.append(f'{node.number} [label={dot_label(rows)}, fillcolor="{fill or "white"}"];')
        lines += [f"{parent} -> {node.number};" for parent in parents]
    if key := [
        f'<td bgcolor="{c}" width="10"></td><td align="left">{dot_text(t)}</td>'
        for c, t in legend_of(fitted)
    ]:
        lines.append(f"classes [shape=plain, style=solid, label={dot_label(key)}];")
    if leaves_parallel:
        leaves = (str(box.node.number) for box in boxes if not box.node.children)
        lines.append(f"{{rank=same; {'; '.join(leaves)}}}")
    text = "\n".join([*lines, "}\n"])
    if out_file is None:
        return text
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(text, "utf-8")
    else:
        out_file.write(text)
    return None
