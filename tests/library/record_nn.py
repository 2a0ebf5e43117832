"""Records the cases of the module `nn`."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from recording import Array, save, uniform
from scipy import signal, special


def normed(f: Array, *axes: int) -> Array:
    return np.asarray((f - f.mean(axes, keepdims=True)) / np.sqrt(f.var(axes, keepdims=True) + 0.01))


def rows() -> None:
    a, b = uniform(1, 2, 4, 6, low=-2, high=2), uniform(2, 6, 4, low=-1).astype("f2")
    weight, bias, labels = uniform(3, 4, 6, low=-1), uniform(4, 4), uniform(5, 2, 4, high=5.9).astype("i4")
    v = np.array([-200, -20, -5, -1, -0.1, 0, 0.3, 2, 5, 200], "f4")
    logs = special.log_softmax(a, -1)
    active = [v.clip(0), np.maximum(v, 0.1 * v), special.expit(v), v * special.expit(v), v * special.ndtr(v)]
    save(
        "nn_rows",
        {"a": a, "b": b, "weight": weight, "bias": bias, "labels": labels, "v": v},
        product=[a @ b, a @ weight.T + bias],
        rows=[special.softmax(a, -1), logs, a / np.sqrt((a * a).mean(-1, keepdims=True) + 0.01), normed(a, -1)],
        loss=-np.take_along_axis(logs, labels[..., None], -1)[..., 0],
        mixed=special.softmax(a @ weight.T / np.sqrt(6), -1) @ (a @ b),
        active=np.array([*active, special.softplus(v)]) / np.abs(v).clip(1),
    )
    save("nn_mismatch", {"a": uniform(6, 2, 3), "b": uniform(7, 4, 2)})


def maps() -> None:
    f, weight, each = uniform(8, 2, 4, 5, 6, low=-1), uniform(9, 3, 4, 2, 3, low=-1), uniform(10, 4, 3, 3, low=-1)
    padded = np.pad(f, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = sliding_window_view(f, (3, 3), (2, 3))[:, :, ::2, ::2]
    save(
        "nn_maps",
        {"f": f, "weight": weight, "each": each},
        conv=[[signal.correlate(item, kernel, "valid")[0, ::2, ::2] for kernel in weight] for item in padded],
        depthwise=[[signal.correlate(item[c], each[c], "valid") for c in range(4)] for item in f],
        pooled=[windows.max((-2, -1)), windows.mean((-2, -1))],
        normed=[normed(f.reshape(2, 2, -1), -1).reshape(f.shape), normed(f, 0, 2, 3)],
    )


if __name__ == "__main__":
    rows()
    maps()
