"""Records the cases of the module `color`."""

import itertools

import colour
import cv2
import numpy as np
import skimage.color
from recording import Array, save, uniform
from scipy.interpolate import interpn


def planar(image: Array) -> Array:
    return np.moveaxis(image, -1, 0)


def oklab(rgb: Array) -> Array:
    """By Ottosson's matrix from sRGB to cones. The way through XYZ has a slightly different white."""
    cones = [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
    lab = np.cbrt(colour.cctf_decoding(rgb) @ np.transpose(cones)) @ colour.models.oklab.MATRIX_2_LMS_TO_LAB.T
    assert np.allclose(lab, colour.XYZ_to_Oklab(colour.sRGB_to_XYZ(rgb)), atol=3e-4)
    return np.asarray(lab)


def spaces() -> None:
    rgb = uniform(1, 4, 8, 3)
    rgb[0] = list(itertools.product([0, 1], repeat=3))
    rgb[1, :4] *= 0.08
    rgb[1, 4:] = rgb[1, 4:, :1]
    linear, xyz = colour.cctf_decoding(rgb), skimage.color.rgb2xyz(rgb)
    # scikit-image's D65 is not quite its own white.
    lab = skimage.color.xyz2lab(xyz * [0.95047, 1, 1.08883] / xyz[0, -1]) / 100
    assert np.allclose(lab, skimage.color.rgb2lab(rgb) / 100, atol=1e-4)
    ycbcr = colour.RGB_to_YCbCr(rgb, K=colour.WEIGHTS_YCBCR["ITU-R BT.601"], out_legal=False) + [0, 0.5, 0.5]
    # OpenCV rounds its factors to three places.
    assert np.allclose(ycbcr, cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]], atol=1e-3)
    luminance = colour.RGB_to_YCbCr(rgb, K=colour.WEIGHTS_YCBCR["ITU-R BT.709"], out_legal=False)[..., 0]
    assert np.allclose(luminance, skimage.color.rgb2gray(rgb), atol=3e-4)
    greys = np.dstack([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), luminance, linear[..., 0]])
    forward, hsv = [planar(it) for it in [linear, ycbcr, xyz, lab, oklab(rgb)]], planar(skimage.color.rgb2hsv(rgb))
    save(
        "color_spaces",
        {"img": planar(rgb), "given": np.array([*forward, hsv], "f4")},
        forward=[*forward, planar(lab), planar(greys)],
        hsv=hsv,
        back=[planar(rgb)] * 6 + [planar(xyz)],
    )


def tables() -> None:
    rgb = uniform(2, 4, 8, 3, low=-0.1, high=1.1)
    rgb[0] = list(itertools.product([0.4, 0.9], repeat=3))
    cube, curves, m = uniform(3, 4, 4, 4, 3), uniform(4, 3, 5), uniform(5, 3, 3, low=-0.5)
    inside = rgb.clip(0, 1)
    graded = [
        np.dstack([np.interp(rgb[..., c], np.linspace(0, 1, 5), curves[c]) for c in range(3)]),
        interpn([np.linspace(0, 1, 4)] * 3, cube, inside),
        colour.algebra.table_interpolation_tetrahedral(inside, cube),
        cv2.transform(rgb, m),
    ]
    top, bottom = uniform(6, 2, 4, 4, 8)
    top[3, 0, :4], bottom[3, 0, 2:6] = 0, 0
    alpha = top[3] + bottom[3] * (1 - top[3])
    mixed = (top[:3] * top[3] + bottom[:3] * bottom[3] * (1 - top[3])) / np.where(alpha > 0, alpha, 1)
    save(
        "color_tables",
        {"img": planar(rgb), "cube": cube.T, "curves": curves, "m": m, "top": top, "bottom": bottom},
        graded=[planar(it) for it in graded],
        layers=[[*top[:3] * top[3], top[3]], [*mixed, alpha]],
    )


if __name__ == "__main__":
    spaces()
    tables()
