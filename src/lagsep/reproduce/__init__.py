"""Simulation studies: one file each, and the table of them."""

from lagsep.reproduce import (
    added_sources,
    agreement,
    calibration,
    comparison,
    diagnostics,
    efficiency,
    illner_figure1,
    illner_figure2,
    illner_figure3,
    illner_figure4,
    illner_table1,
    lags,
    levels,
    misfit,
    patterns,
    sparse,
    ziehe_figure1,
    ziehe_table1,
)
from lagsep.reproduce.study import Study

__all__ = ["STUDIES"]

STUDIES: dict[str, Study] = {
    "illner-fig1": illner_figure1.STUDY,
    "illner-table1": illner_table1.STUDY,
    "illner-fig2": illner_figure2.STUDY,
    "illner-fig3": illner_figure3.STUDY,
    "illner-fig4": illner_figure4.STUDY,
    "ziehe-table1": ziehe_table1.STUDY,
    "ziehe-fig1": ziehe_figure1.STUDY,
    "calibration": calibration.STUDY,
    "levels": levels.STUDY,
    "misfit": misfit.STUDY,
    "added-sources": added_sources.STUDY,
    "compare": comparison.STUDY,
    "patterns": patterns.STUDY,
    "sparse": sparse.STUDY,
    "efficiency": efficiency.STUDY,
    "lags": lags.STUDY,
    "agreement": agreement.STUDY,
    "diagnostics": diagnostics.STUDY,
}
