"""Records the cases of the module `morph`, and the examples that count cells and blend inside a mask."""

import numpy as np
from recording import save, uniform
from scipy import ndimage
from skimage import filters, measure, morphology


def windows() -> None:
    img, hook = uniform(1, 7, 9, high=255).astype("u1"), np.array([[1, 1], [0, 1], [0, 1]])
    mask = (img > 40).astype("u1")
    out = [
        ndimage.grey_erosion(img, 3, mode="nearest"),
        ndimage.grey_dilation(img, 4, mode="nearest"),
        ndimage.grey_opening(mask, 2, mode="nearest"),
        ndimage.grey_closing(img, 2, mode="nearest"),
        ndimage.grey_erosion(mask, footprint=morphology.disk(1), mode="nearest"),
        ndimage.grey_dilation(img, footprint=morphology.disk(2), mode="nearest"),
        ndimage.grey_opening(img, footprint=hook, mode="nearest"),
        ndimage.grey_closing(img, footprint=hook, mode="nearest"),
    ]
    save("morph_windows", {"img": img}, out=out)


def distance() -> None:
    mask = uniform(2, 2, 6, 290) > 0.02
    mask[1] = True
    mask[1, 4, 270] = False
    save("morph_distance", {"mask": mask}, distance=[ndimage.distance_transform_edt(plane) for plane in mask])


def regions() -> None:
    mask = uniform(3, 24, 37) > 0.55
    labels = ndimage.label(mask)[0]
    large = mask & (np.bincount(labels.ravel())[labels] >= 4)
    save("morph_regions", {"mask": mask}, out=[measure.label(mask), large, ndimage.binary_fill_holes(mask)])


def measures() -> None:
    labels = np.array([[1, 1, 0, 2, 2], [0, 1, 0, 0, 2], [4, 0, 5, 5, 0], [4, 0, 5, 0, 1]], "u1")
    img = uniform(4, 2, 4, 5, high=255).astype("u1")
    found = [box or (slice(0, 0), slice(0, 0)) for box in ndimage.find_objects(labels)]
    save(
        "morph_measures",
        {"labels": labels, "img": img},
        sums=[ndimage.sum_labels(plane, labels, range(6)) for plane in img],
        boxes=np.transpose([(x.start, y.start, x.stop, y.stop) for y, x in found]),
    )


def count_cells() -> None:
    y, x = np.mgrid[:30, :41]
    spots = [(6, 6, 4), (20, 9, 6), (35, 4, 3.5), (9, 23, 5), (30, 24, 4.5), (38, 15, 1.5)]
    drawn = sum(np.hypot(x - u, y - v) < radius for u, v, radius in spots)
    img = np.round(150 * drawn + uniform(5, 30, 41, high=60)).astype("f4")
    smooth = ndimage.gaussian_filter(img, 1, mode="nearest")
    opened = ndimage.grey_opening(smooth > filters.threshold_otsu(smooth), footprint=morphology.disk(2), mode="nearest")
    labels, count = ndimage.label(opened)
    columns = {"cell": "label", "area": "num_pixels", "x": "centroid-1", "y": "centroid-0", "level": "intensity_mean"}
    table = measure.regionprops_table(labels, img, ["label", "num_pixels", "centroid", "intensity_mean"])
    save("job_count_cells", {"img": img}, count=count, **{f"cells.{ours}": table[its] for ours, its in columns.items()})


def poisson_blend() -> None:
    """Solves the equations directly."""
    target, source, left, top = uniform(6, 3, 12, 18), uniform(7, 3, 12, 10), 5, -2
    y, x = np.mgrid[:12, :10]
    mask = np.hypot(x - 4.5, y - 7) < 4
    pixels = [(int(v), int(u)) for v, u in np.argwhere(mask)]
    matrix, known = 4 * np.eye(len(pixels)), np.zeros((len(pixels), 3))
    for row, (v, u) in enumerate(pixels):
        for j, i in [(v - 1, u), (v + 1, u), (v, u - 1), (v, u + 1)]:
            known[row] += source[:, v, u] - source[:, j, i]
            if mask[j, i]:
                matrix[row, pixels.index((j, i))] = -1
            else:
                known[row] += target[:, j + top, i + left]
    blended = target.copy()
    blended[:, y[mask] + top, x[mask] + left] = np.linalg.solve(matrix, known).T
    save("job_poisson_blend", {"target": target, "source": source, "mask": mask.astype("f4")}, blended=blended)


if __name__ == "__main__":
    windows()
    distance()
    regions()
    measures()
    count_cells()
    poisson_blend()
