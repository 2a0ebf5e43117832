"""The tables that both libraries' versions use."""

import math

CHANNEL_MEANS, CHANNEL_DEVIATIONS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

JPEG_STEPS = [
    [16, 11, 10, 16, 24, 40, 51, 61],
    [12, 12, 14, 19, 26, 58, 60, 55],
    [14, 13, 16, 24, 40, 57, 69, 56],
    [14, 17, 22, 29, 51, 87, 80, 62],
    [18, 22, 37, 56, 68, 109, 103, 77],
    [24, 35, 55, 64, 81, 104, 113, 92],
    [49, 64, 78, 87, 103, 121, 120, 101],
    [72, 92, 95, 98, 112, 100, 103, 99],
]
# A row for each frequency.
DCT_BASIS = [[(0.5 if k else 8**-0.5) * math.cos((2 * i + 1) * k * math.pi / 16) for i in range(8)] for k in range(8)]

BELL = [math.exp(-i * i / (2 * 1.5 * 1.5)) for i in range(-5, 6)]
SSIM_WINDOW = [height / sum(BELL) for height in BELL]

FRAME, HOP = 400, 160
HANN = [0.5 - 0.5 * math.cos(2 * math.pi * i / FRAME) for i in range(FRAME)]

# Each direction of the D2Q9 lattice: its step across, its step down, its weight, and the index of its opposite.
DIRECTIONS = [
    (0, 0, 4 / 9, 0),
    (1, 0, 1 / 9, 3),
    (0, 1, 1 / 9, 4),
    (-1, 0, 1 / 9, 1),
    (0, -1, 1 / 9, 2),
    (1, 1, 1 / 36, 7),
    (-1, 1, 1 / 36, 8),
    (-1, -1, 1 / 36, 5),
    (1, -1, 1 / 36, 6),
]
