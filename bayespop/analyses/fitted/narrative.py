"""A fit in words: its finding and the sections of its report."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayespop.analyses.fitted.checking import Checks
from bayespop.analyses.fitted.effects import Effects
from bayespop.analyses.fitted.findings import describe
from bayespop.errors import listing
from bayespop.io.columns import is_telling
from bayespop.plots.style import panels, styled
from bayespop.posterior.criteria import Criteria
from bayespop.reporting.numbers import joined
from bayespop.reporting.sections import Block, Chapter, Code, Facts, Figure, Note, Section, Table

_PANELS_PER_FIGURE = 6
_ENGINES = {"native": "bayespop's own sampler", "pymc": "PyMC", "stan": "Stan"}


class Narrative(Effects, Checks):
    """Methods that put the other methods' results into sentences, figures and tables."""

    @property
    def title(self) -> str:
        """What was analysed."""
        family = self.structure.family.title
        return f"{family[0].upper()}{family[1:]} regression of {self.structure.response.name}"

    def finding(self) -> str:
        """For each parameter, the terms whose effects are clear and those whose are not."""
        label = self.structure.response.event
        event = f", with {label!r} as the event" if is_telling(label) else ""
        dropped = f" ({self.dropped:,} incomplete rows were left out)" if self.dropped else ""
        paragraphs = [
            describe(self.posterior, parameter) for parameter in self.structure.family.parameters
        ]
        return "\n".join(
            [*filter(None, paragraphs), f"Fitted to {self.rows:,} rows{dropped}{event}."]
        )

    def warnings(self) -> list[str]:
        """Reasons to doubt the draws or the priors."""
        found = [self.draws.shortfall] if self.draws.shortfall else []
        if self.separated_by:
            found.append(
                f"The outcome is separated by {listing(self.separated_by)}: the data set no limit "
                "to such a coefficient, so its size is the prior's. Its sign and the predictions "
                "can still be read."
            )
        if self.prior_led:
            found.append(
                "The inverse-gamma prior, rather than the data, sets the variance of "
                f"{listing(self.prior_led)}, which may be smoothed too little. The default priors "
                "follow the response's units."
            )
        return found

    def chapter(self) -> Chapter:
        """The report's content, whose finding also says whether the model fits."""
        chapter, check = super().chapter(), self.check()
        if check.passed:
            finding, doubts = f"{chapter.finding} {check.verdict()}", []
        else:
            finding = chapter.finding
            doubts = [f"{check.verdict()} Another family or more terms may fit better."]
        return Chapter(chapter.title, finding, chapter.sections, [*chapter.warnings, *doubts])

    def sections(self) -> list[Section]:
        """Effects, checks, convergence and methods."""
        return [
            Section("Effects", self._effect_blocks()),
            Section("Model checks", self._check_blocks()),
            Section("Convergence", self._convergence_blocks()),
            Section("Methods", self._method_blocks()),
        ]

    def _effect_blocks(self) -> list[Block]:
        blocks: list[Block] = []
        if self._curves:
            caption = (
                "The response along each covariate, with the others at their means and with no "
                "spatial or random effect. Shading is the pointwise 95% interval, and dots mark "
                "the simultaneous 95% band."
            )
            blocks.append(Figure(self._plot_curves, caption))
        mapped = {each.parameter: each for each in reversed(self.posterior.terms("regions"))}
        rest = [e for e in self._drawable() if all(e.term is not m.term for m in mapped.values())]
        for start in range(0, len(rest), _PANELS_PER_FIGURE):
            shown = rest[start : start + _PANELS_PER_FIGURE]
            blocks.append(
                Figure(
                    partial(self._draw_all, shown),
                    "Effects on the linear predictors, with 95% intervals.",
                )
            )
        for parameter in reversed(mapped):
            caption = (
                f"The spatial effect on {self._scale(parameter)}, and the regions whose 95% "
                "interval lies above or below the average of all regions."
            )
            blocks.append(Figure(partial(self.plot_map, parameter), caption))
        caption = (
            "Posterior summaries on the scale of each parameter's link, with 95% intervals. For a "
            "smooth, spatial or random effect, the row gives the SD of its values, and sd(...) "
            "the square root of its variance parameter."
        )
        return [*blocks, Table(self.summary(), caption)]

    def _plot_curves(self) -> Any:
        grid = panels(len(self._curves), size=(4.2, 3.0), columns=2 + (len(self._curves) > 4))
        return [
            self._draw_response(t, "mean", ax)
            for t, ax in zip(self._curves.values(), grid, strict=True)
        ]

    @styled
    def _plot_check(self) -> Any:
        left, right = panels(2, size=(4.2, 3.5))
        self.plot_worm(ax=right).get_legend().remove()
        return self.plot_qq(ax=left)

    def _check_blocks(self) -> list[Block]:
        check = self.check()
        text = check.verdict()
        if check.resolution:
            text += f" The response is taken to be rounded to {check.resolution:g}."
        if check.at_draws:
            text += " With so many group effects, residuals are taken at posterior draws."
        caption = (
            "Quantile residuals against normal quantiles (left), and their distance from the "
            "diagonal (right). A correct model stays wholly within the shaded band 95% of the "
            "time. The dotted envelope spans 100 simulations from the fitted model."
        )
        criteria = Table(_criteria_table(self.criteria), "Information criteria: smaller is better.")
        doubts = [Note(doubt) for doubt in map(self.criteria.doubt, ("dic", "loo")) if doubt]
        return [text, Figure(self._plot_check, caption), criteria, *doubts]

    def _convergence_blocks(self) -> list[Block]:
        diagnostics, (chains, draws, _) = self.draws.diagnostics, self.draws.coefficients.shape
        facts = {
            "Chains": f"{chains} of {draws:,} draws, after {self.draws.warmup:,} to warm up",
            "Smallest bulk ESS": round(diagnostics.bulk.min()),
            "Smallest tail ESS": round(diagnostics.tail.min()),
            "Largest R-hat": f"{diagnostics.rhat.max():.3f}",
        }
        text = (
            "The chains converged: effective sample sizes (ESS) are at least 400 and R-hat is at "
            "most 1.01 for every coefficient, point on a curve, region, group and variance."
        )
        return [text if self.converged else Note(self.draws.shortfall), Facts(facts)]

    def _method_blocks(self) -> list[Block]:
        structure, family = self.structure, self.structure.family
        meanings = joined([f"{p.name} ({p.meaning})" for p in family.parameters])
        text = (
            f"The response {structure.response.text} was given a {family.title} distribution, with "
            f"an additive predictor for {meanings}. The posterior was sampled with "
            f"{_ENGINES.get(self.draws.engine, self.draws.engine)}."
        )
        formulas = [f"{self._scale(p.parameter)} ~ {p.formula}" for p in structure.predictors]
        blocks: list[Block] = [text, Code("\n".join(formulas))]
        if self.posterior.terms("curve", "surface"):
            blocks.append("Smooths are Bayesian P-splines (Lang and Brezger 2004).")
        if (regions := structure.regions) is not None:
            blocks.append(
                f"The map has {len(regions):,} regions; connected parts: "
                f"{len(regions.components)}; islands: {len(regions.islands)}. Its Markov random "
                "field sums to zero in each part, and an island gets an independent effect."
            )
        priors = pd.DataFrame(structure.priors, columns=["term", "prior"])
        caption = "Priors. A coefficient that is not listed has a flat prior."
        return [*blocks, Table(priors, caption) if len(priors) else "All priors are flat."]


def _criteria_table(criteria: Criteria) -> pd.DataFrame:
    rows = {
        "DIC": (criteria.dic.dic, criteria.dic.p_d, np.nan, None),
        "WAIC": (
            criteria.waic.waic,
            criteria.waic.p_waic,
            2 * criteria.waic.se,
            criteria.waic.unreliable,
        ),
        "LOO": (
            criteria.loo.looic,
            criteria.loo.p_loo,
            2 * criteria.loo.se,
            criteria.loo.unreliable,
        ),
    }
    columns = ["value", "effective parameters", "standard error", "unreliable rows"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).astype(
        {"unreliable rows": "Int64"}
    )
