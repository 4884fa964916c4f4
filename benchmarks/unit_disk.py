"""Reruns the unit-disk study of Jeffery, Ozonoff & Pagano (2014), and draws ROC area against cell size.

python3 scripts/dev.py run python benchmarks/unit_disk.py [DATA_SETS [FIGURE.svg]]
"""

import sys
from pathlib import Path

import numpy as np

from checkout import ROOT, register_package

CLUSTER_SIDES = (0.05, 0.2, 0.35, 0.5)
# 0 stands for exact locations.
GRID_SIZES = (0, 15, 10, 6, 4)
_CIRCLE_POINT_COUNT, _P0, _BACKGROUND_CASE_COUNT, _CLUSTER_CASE_COUNT = 20, 0.1, 90, 10
_MAX_JITTER = 0.1


def sample_disk(count: int, rng: np.random.Generator) -> np.ndarray:
    radius, angle = np.sqrt(rng.random(count)), rng.uniform(0, 2 * np.pi, count)
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])


def build_disk_grid(step: float) -> np.ndarray:
    line = np.arange(-1, 1 + step / 2, step)
    points = np.column_stack([values.ravel() for values in np.meshgrid(line, line)])
    return points[np.hypot(*points.T) < 1]


def sample_data_set(side: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The cluster's focus, and the cases. The cluster is the part of its square that lies in the disk."""
    focus = sample_disk(1, rng)[0]
    square = focus + side * (rng.random((40 * _CLUSTER_CASE_COUNT, 2)) - 0.5)
    return focus, np.vstack(
        [sample_disk(_BACKGROUND_CASE_COUNT, rng), square[np.hypot(*square.T) < 1][:_CLUSTER_CASE_COUNT]]
    )


def find_cell_indices(points: np.ndarray, grid_size: int) -> np.ndarray:
    return np.floor((points + 1) * grid_size / 2).astype(int).clip(0, grid_size - 1) @ [grid_size, 1]


def simulate_roc_areas(data_set_count: int, seed: int = 1) -> np.ndarray:
    """ROC areas by cluster side, level and data set."""
    from diseasemap.core.surfaces.aggregation import compute_roc_area
    from diseasemap.core.surfaces.distance_windows import DistanceWindows

    rng, cells, population = np.random.default_rng(seed), build_disk_grid(0.02), build_disk_grid(0.01)
    data_sets = [[sample_data_set(side, rng) for _ in range(data_set_count)] for side in CLUSTER_SIDES]
    roc_areas = np.empty((len(CLUSTER_SIDES), len(GRID_SIZES), data_set_count))
    for level, grid_size in enumerate(GRID_SIZES):
        # Exact locations are rounded to a hundredth of the radius, which is half the spacing of the map's cells.
        side_count = grid_size or 200
        centres = np.column_stack(np.divmod(np.arange(side_count**2), side_count)) + 0.5
        centres = (centres + rng.uniform(-_MAX_JITTER, _MAX_JITTER, centres.shape)) * 2 / side_count - 1
        reference = np.bincount(find_cell_indices(population + 0.005, side_count), minlength=side_count**2).astype(
            float
        )
        windows = DistanceWindows.from_points(tuple(centres.T), reference, tuple(cells.T), _CIRCLE_POINT_COUNT, _P0)
        for side_index, side in enumerate(CLUSTER_SIDES):
            for index, (focus, cases) in enumerate(data_sets[side_index]):
                score = windows.compute_scores(
                    np.bincount(find_cell_indices(cases, side_count), minlength=side_count**2), reference
                )
                roc_areas[side_index, level, index] = compute_roc_area(
                    score, np.abs(cells - focus).max(axis=1) <= side / 2
                )
    return roc_areas


def render_figure(roc_areas: np.ndarray) -> str:
    def render_text(x: float, y: float, content: str, anchor: str = "middle") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{content}</text>'

    def compute_y(area: np.ndarray | float) -> np.ndarray:
        return np.round(40 + 440 * (1 - np.asarray(area)), 1)

    parts = ['<rect width="900" height="330" fill="white"/>', render_text(10, 24, "ROC area", "start")]
    for tick in np.arange(0.5, 1.01, 0.1):
        parts += [
            f'<path d="M50 {compute_y(tick)}H890" stroke="#e3e3e3"/>',
            render_text(42, compute_y(tick) + 4, f"{tick:.1f}", "end"),
        ]
    for panel, side in enumerate(CLUSTER_SIDES):
        parts.append(render_text(155 + 210 * panel, 24, f"Cluster side {side:g}"))
        for level, grid_size in enumerate(GRID_SIZES):
            x, values = 83 + 210 * panel + 36 * level, roc_areas[panel, level]
            low, lower, median, upper, high = compute_y(np.quantile(values, [0.05, 0.25, 0.5, 0.75, 0.95]))
            parts += [
                f'<path d="M{x} {low}V{high}M{x - 11} {lower}h22V{upper}h-22zM{x - 11} {median}h22" '
                'fill="#e0f3f8" stroke="#33404d"/>',
                f'<circle cx="{x}" cy="{compute_y(values.mean())}" r="3" fill="#d73027"/>',
                render_text(x, 280, f"{2 / grid_size if grid_size else 0:.2g}"),
            ]
    caption = f"Boxes: quartiles of {roc_areas.shape[2]:,} data sets. Whiskers: 5% to 95%. Dots: means."
    parts += [render_text(470, 300, "Side of a grid cell (0: exact locations)"), render_text(470, 320, caption)]
    start_tag = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="900" height="330" font-family="sans-serif" font-size="12">'
    )
    return "\n".join([start_tag, *parts, "</svg>\n"])


def main(data_set_count: str = "1000", path: str = str(ROOT / "docs" / "images" / "unit_disk.svg")) -> None:
    from measurement import print_header, print_row

    register_package()
    roc_areas = simulate_roc_areas(int(data_set_count))
    print_header("Cluster side", *(f"{grid_size} cells across" if grid_size else "Points" for grid_size in GRID_SIZES))
    for side, means in zip(CLUSTER_SIDES, roc_areas.mean(axis=2)):
        print_row(side, *(f"{mean:.3f}" for mean in means))
    Path(path).write_text(render_figure(roc_areas))


if __name__ == "__main__":
    main(*sys.argv[1:])
