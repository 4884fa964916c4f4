"""Intensity as a spatial baseline, times a temporal baseline, times an anomaly (Diggle, Rowlingson & Su 2005)."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Integers, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from ..geometry.lattice import MIN_LOCAL_POPULATION, Lattice
from ..latent.conditional import LinearPredictor
from ..latent.expectation_propagation import LatentModel
from ..latent.integration import fit_latent_model
from ..latent.matern import MaternField, build_space_time_field, build_space_time_precision
from ..latent.mixture import GaussianMixture
from ..latent.observation_models import PoissonModel
from ..latent.priors import LatentPrior, transform_to_exponential, transform_to_uniform
from ..messages import DataError
from ..scan.region_rise import RegionRiseResult, find_region_rise
from ..stats.inference import SIGNIFICANCE_LEVEL
from .addresses import analyse_addresses, analyse_case_days
from .surveillance_baseline import MIN_HISTORY_DAYS, estimate_cell_fractions, find_reported_days, predict_daily_totals

RECENT_DAYS = 5
# An outbreak in a care home can add one case a day, and so never exceed a household's size within RECENT_DAYS.
ADDRESS_WINDOW_DAYS = 14
_MIN_HISTORY_CASES = 100
_MAX_DAY_COUNT = 1096
_DAILY_CORRELATION = 0.8
# Without these bounds, a map with few anomalies gives a small sd and a long range, which would smooth out an outbreak.
_MIN_SD = 0.6
_MIN_RANGE, _MAX_RANGE = 1 / 7, 1 / 3.5
"""As fractions of the lattice's diagonal."""
_MIN_ALERT_RISK = 1.5
_PATCH_PROBABILITY = 0.9
# Longer than RECENT_DAYS, so that a rise that began earlier is not absorbed into its own baseline.
_MAX_RISE_DAYS = 28


@dataclass(frozen=True, kw_only=True)
class SurveillanceAlert:
    cells: Mask
    observed: float
    expected: float
    """`observed` and `expected` are totals over RECENT_DAYS."""
    probability: float
    address_cases: float
    """The cases within ADDRESS_WINDOW_DAYS at an address in `cells` that has an outbreak, or 0."""


@dataclass(frozen=True, kw_only=True)
class AddressOutbreak:
    cell_index: int
    cases: float
    p_value: float


@dataclass(frozen=True, kw_only=True)
class AnomalyResult:
    predictor: GaussianMixture
    """The log anomaly in each cell on the last day."""
    is_supported: Mask
    observed: Floats
    expected: Floats
    weighted_observed: Floats
    """These three are images of totals over RECENT_DAYS. In `weighted_observed`, households are down-weighted."""
    address_outbreaks: tuple[AddressOutbreak, ...]
    daily_cases: Floats
    """An image of the unweighted cases for each day, oldest first."""
    is_reported: Mask
    """For each day."""

    @property
    def unreported_day_count(self) -> int:
        return int((~self.is_reported).sum())

    def find_alerts(self, level: float) -> list[SurveillanceAlert]:
        """Return the patches with a median anomaly above 1.5 where P(anomaly > 1) reaches `level`, most probable first.

        The field is too smooth to detect an outbreak at one address, so the cell of such an address is also an alert.
        """
        probabilities, alert_risk_probabilities = (
            self.predictor.compute_exceedance(np.log(risk)).reshape(self.is_supported.shape)
            for risk in (1, _MIN_ALERT_RISK)
        )
        is_elevated = (probabilities >= min(level, _PATCH_PROBABILITY)) & (alert_risk_probabilities > 0.5)
        labels, label_count = ndimage.label(is_elevated & self.is_supported, np.ones((3, 3)))
        patches = [
            cells
            for cells in (labels == label for label in range(1, label_count + 1))
            if self.weighted_observed[cells].sum() >= MIN_LOCAL_POPULATION - 1e-6
            and probabilities[cells].max() >= level
        ]
        address_cases = np.zeros(probabilities.shape)
        for outbreak in self.address_outbreaks:
            if outbreak.p_value <= 1 - level:
                cell = np.arange(probabilities.size).reshape(probabilities.shape) == outbreak.cell_index
                probabilities[cell] = np.maximum(probabilities[cell], 1 - outbreak.p_value)
                address_cases[cell] = np.maximum(address_cases[cell], outbreak.cases)
                if not any(cells[cell].any() for cells in patches):
                    patches.append(cell)
        alerts = (
            SurveillanceAlert(
                cells=cells,
                observed=self.observed[cells].sum(),
                expected=self.expected[cells].sum(),
                probability=probabilities[cells].max(),
                address_cases=address_cases[cells].max(),
            )
            for cells in patches
        )
        return sorted(alerts, key=lambda alert: -alert.probability)

    def find_region_alarm(
        self, edges: np.ndarray, level: float, feedback: Feedback = NULL_FEEDBACK
    ) -> RegionRiseResult | None:
        """Return a significant rise in the total that the local alerts do not account for.

        `edges` holds each day of `daily_cases` and then the day after the last, as datetime64[D].
        """

        def find_rise(cells: Mask, max_p_value: float, subtask: Feedback) -> RegionRiseResult | None:
            counts, exposure = self.daily_cases[:, cells].sum(axis=1), self.is_reported.astype(float)
            rise = find_region_rise(
                counts, edges, exposure, max_duration=_MAX_RISE_DAYS, prospective=True, feedback=subtask
            )
            return rise if rise and rise.p_value <= max_p_value else None

        cells = np.ones(self.is_supported.shape, bool)
        rise = find_rise(cells, 1 - level, feedback.create_subtask(0, 0.5))
        if rise is None:
            return None
        for alert in self.find_alerts(level):
            cells &= ~alert.cells
        if cells.all() or self.expected[cells].sum() < self.expected.sum() / 2:
            return rise
        # Removing the highest patches biases the remainder downwards, so its threshold is less strict.
        return rise if find_rise(cells, max(SIGNIFICANCE_LEVEL, 1 - level), feedback.create_subtask(0.5, 1)) else None


def fit_anomaly_surface(
    x: Floats,
    y: Floats,
    days_ago: Integers,
    cases: Floats,
    day_count: int,
    lattice: Lattice,
    inside: Mask,
    feedback: Feedback = NULL_FEEDBACK,
) -> AnomalyResult:
    """The data cover `day_count` days, ending on the day to map. Those before RECENT_DAYS give the baselines."""
    day_count = min(day_count, _MAX_DAY_COUNT)
    households = lattice.count_households(x, y, cases)
    in_period = days_ago < day_count
    x, y, days_ago, cases = x[in_period], y[in_period], days_ago[in_period], cases[in_period]
    cell_indices, is_recent = lattice.locate_cells(x, y), days_ago < RECENT_DAYS
    short_window = analyse_addresses(x, y, days_ago, cases, RECENT_DAYS)
    long_window = analyse_case_days(x, y, days_ago, cases, ADDRESS_WINDOW_DAYS)
    indices = days_ago.astype(np.intp) * lattice.size + cell_indices
    counts, daily_cases = (
        np.bincount(indices, weights, day_count * lattice.size).astype(float).reshape(day_count, *lattice.shape)[::-1]
        for weights in (short_window.weights, cases)
    )
    history, recent, daily_totals = counts[:-RECENT_DAYS], counts[-RECENT_DAYS:], counts.sum(axis=(1, 2))
    is_reported = find_reported_days(daily_totals)[:-RECENT_DAYS]
    if is_reported.sum() < MIN_HISTORY_DAYS or history[is_reported].sum() < _MIN_HISTORY_CASES:
        raise DataError(
            "The baseline needs at least {min_day_count} days and {min_case_count} cases before the last "
            "{recent_day_count} days, but has {day_count:,} and {case_count:,}. Add earlier cases, or use the "
            "Space-Time Scan.",
            min_day_count=MIN_HISTORY_DAYS,
            min_case_count=_MIN_HISTORY_CASES,
            recent_day_count=RECENT_DAYS,
            day_count=int(is_reported.sum()),
            case_count=int(history[is_reported].sum()),
        )
    expected_totals = predict_daily_totals(daily_totals[:-RECENT_DAYS], is_reported, RECENT_DAYS)
    expected = expected_totals[:, None, None] * estimate_cell_fractions(history, lattice, inside | counts.any(axis=0))
    # The Bonferroni correction for two windows. An address with no recent case raises no alert.
    p_values = np.where(is_recent & (cases > 0), 2 * np.minimum(short_window.p_values, long_window.p_values), 1)
    outbreaks = np.unique(np.column_stack([cell_indices, long_window.recent_cases, p_values])[p_values < 1], axis=0)
    return AnomalyResult(
        predictor=_fit_log_anomaly(recent, expected, lattice, feedback),
        is_supported=inside & lattice.find_populated_cells(households, 1.5 * lattice.cell_size),
        observed=lattice.sum_by_cell(x, y, cases * is_recent),
        expected=expected.sum(axis=0),
        weighted_observed=recent.sum(axis=0),
        address_outbreaks=tuple(
            AddressOutbreak(cell_index=int(index), cases=count, p_value=p_value)
            for index, count, p_value in outbreaks.tolist()
        ),
        daily_cases=daily_cases,
        is_reported=np.append(is_reported, np.ones(RECENT_DAYS, bool)),
    )


def _fit_log_anomaly(observed: Floats, expected: Floats, lattice: Lattice, feedback: Feedback) -> GaussianMixture:
    """Fit a Matérn field with AR(1) dependence to an image for each of RECENT_DAYS, and return it on the last day."""
    matern, nodes = MaternField(*lattice.shape), np.flatnonzero(expected)
    min_range = lattice.diagonal / lattice.cell_size * _MIN_RANGE

    def build_prior(hyperparameters: Floats) -> LatentPrior:
        sd = _MIN_SD + transform_to_exponential(hyperparameters[0], 1)
        range_in_cells = min_range * (_MAX_RANGE / _MIN_RANGE) ** transform_to_uniform(hyperparameters[1])
        spatial_precision = matern.build_precision(sd, range_in_cells)
        return LatentPrior(np.ones(1), build_space_time_precision(spatial_precision, RECENT_DAYS, _DAILY_CORRELATION))

    field = build_space_time_field(matern.field, RECENT_DAYS)
    model = LatentModel(
        PoissonModel(observed.take(nodes), expected.take(nodes), np.zeros(nodes.size)),
        # The design is zero, because an intercept would absorb a region-wide rise.
        LinearPredictor(np.zeros((nodes.size, 1)), field, nodes, feedback.create_subtask(0, 0.1)),
        build_prior,
        np.array([-0.5, 0.5]),
    )
    posterior = fit_latent_model(model, feedback.create_subtask(0.1, 0.9), coarse=True)
    last_day, zero_design = slice(-lattice.size, None), np.zeros((lattice.size, 1))
    return GaussianMixture.from_posterior(
        posterior, lambda _, conditional: conditional.predict(zero_design, last_day), feedback.create_subtask(0.9, 1)
    )
