"""Records the cases of the module `stats`."""

import numpy as np
from recording import save, uniform
from skimage import exposure, filters, metrics, transform


def summaries() -> None:
    a, v = uniform(1, 2, 12, 14, low=9, high=200).astype("u1"), uniform(2, 30, low=-9, high=9)
    b = a + uniform(3, *a.shape, high=20).astype("u1")
    wang = {"gaussian_weights": True, "use_sample_covariance": False}
    ssim = metrics.structural_similarity(a, b, data_range=255, channel_axis=0, **wang)
    errors = [metrics.mean_squared_error(a, b), metrics.peak_signal_noise_ratio(a, b), 100 * ssim]
    out = [a.min(), a.max(), a.mean(), v.var(), 100 * v.std(), np.percentile(v, 37.5), *errors]
    save("stats_summaries", {"a": a, "b": b, "v": v}, out=out)


def levels() -> None:
    img = (20 + 200 * uniform(4, 9, 13) ** 2).astype("u1")
    v = np.random.default_rng(5).random((9, 13), "f4")
    v[0, :2] = 0.25, 0.75
    save(
        "stats_levels",
        {"img": img, "v": v},
        counts=np.histogram(v, 8, (0.25, 0.75))[0],
        thresholds=[filters.threshold_otsu(img) / 255, filters.threshold_otsu(v)],
        equalized=[exposure.equalize_hist(img), exposure.equalize_hist(v)],
        totals=np.array([img.cumsum(1), transform.integral_image(img)], "i4"),
    )


if __name__ == "__main__":
    summaries()
    levels()
