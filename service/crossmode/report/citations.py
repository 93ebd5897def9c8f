"""The works that a methods text may cite. A report lists those that its text names."""

from enum import Enum


class Work(Enum):
    """How a work is cited in a sentence, and its entry among the references."""

    BENJAMINI = (
        "Benjamini & Hochberg, 1995",
        "Benjamini, Y., & Hochberg, Y. (1995). Controlling the false discovery rate: A practical "
        "and powerful approach to multiple testing. Journal of the Royal Statistical Society: "
        "Series B, 57(1), 289–300.",
    )
    CHEN = (
        "Chen & Huang, 2012",
        "Chen, L., & Huang, J. Z. (2012). Sparse reduced-rank regression for simultaneous "
        "dimension reduction and variable selection. Journal of the American Statistical "
        "Association, 107(500), 1533–1545.",
    )
    FREEDMAN = (
        "Freedman & Lane, 1983",
        "Freedman, D., & Lane, D. (1983). A nonstochastic interpretation of reported significance "
        "levels. Journal of Business & Economic Statistics, 1(4), 292–298.",
    )
    HOERL = (
        "Hoerl & Kennard, 1970",
        "Hoerl, A. E., & Kennard, R. W. (1970). Ridge regression: Biased estimation for "
        "nonorthogonal problems. Technometrics, 12(1), 55–67.",
    )
    HOLM = (
        "Holm, 1979",
        "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian "
        "Journal of Statistics, 6(2), 65–70.",
    )
    HOTELLING = (
        "Hotelling, 1936",
        "Hotelling, H. (1936). Relations between two sets of variates. Biometrika, 28(3/4), "
        "321–377.",
    )
    IZENMAN = (
        "Izenman, 1975",
        "Izenman, A. J. (1975). Reduced-rank regression for the multivariate linear model. "
        "Journal of Multivariate Analysis, 5(2), 248–264.",
    )
    KEBETS = (
        "Kebets et al., 2019",
        "Kebets, V., Holmes, A. J., Orban, C., Tang, S., Li, J., Sun, N., Kong, R., Poldrack, "
        "R. A., & Yeo, B. T. T. (2019). Somatosensory-motor dysconnectivity spans multiple "
        "transdiagnostic dimensions of psychopathology. Biological Psychiatry, 86(10), 779–791.",
    )
    KRISHNAN = (
        "Krishnan et al., 2011",
        "Krishnan, A., Williams, L. J., McIntosh, A. R., & Abdi, H. (2011). Partial least squares "
        "(PLS) methods for neuroimaging: A tutorial and review. NeuroImage, 56(2), 455–475.",
    )
    LEDOIT = (
        "Ledoit & Wolf, 2004",
        "Ledoit, O., & Wolf, M. (2004). A well-conditioned estimator for large-dimensional "
        "covariance matrices. Journal of Multivariate Analysis, 88(2), 365–411.",
    )
    MCINTOSH = (
        "McIntosh & Lobaugh, 2004",
        "McIntosh, A. R., & Lobaugh, N. J. (2004). Partial least squares analysis of neuroimaging "
        "data: Applications and advances. NeuroImage, 23(Suppl. 1), S250–S263.",
    )
    NADEAU = (
        "Nadeau & Bengio, 2003",
        "Nadeau, C., & Bengio, Y. (2003). Inference for the generalization error. Machine "
        "Learning, 52(3), 239–281.",
    )
    RAHIM = (
        "Rahim et al., 2017",
        "Rahim, M., Thirion, B., & Varoquaux, G. (2017). Multi-output predictions from "
        "neuroimaging: Assessing reduced-rank linear models. In 2017 International Workshop on "
        "Pattern Recognition in Neuroimaging (PRNI) (pp. 1–4). IEEE.",
    )
    WINKLER = (
        "Winkler et al., 2020",
        "Winkler, A. M., Renaud, O., Smith, S. M., & Nichols, T. E. (2020). Permutation inference "
        "for canonical correlation analysis. NeuroImage, 220, 117065.",
    )
    WITTEN = (
        "Witten et al., 2009",
        "Witten, D. M., Tibshirani, R., & Hastie, T. (2009). A penalized matrix decomposition, "
        "with applications to sparse principal components and canonical correlation analysis. "
        "Biostatistics, 10(3), 515–534.",
    )
    WOLD = (
        "Wold et al., 2001",
        "Wold, S., Sjöström, M., & Eriksson, L. (2001). PLS-regression: A basic tool of "
        "chemometrics. Chemometrics and Intelligent Laboratory Systems, 58(2), 109–130.",
    )

    def __str__(self) -> str:
        return self.value[0]


def references(text: str) -> list[str]:
    return sorted(work.value[1] for work in Work if str(work) in text)
