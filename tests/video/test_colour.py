"""The values that frames give a pipeline, and those that its outputs give frames."""

from __future__ import annotations

import numpy as np
from harness import IDENTITY, NEGATIVE, Y4M, Case, Samples, clip, ffmpeg, samples, split

WEIGHTS = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
INVERT = "input img: f32[W, H, 3]\nout(x, y, c) = 1 - img(x, y, c)\noutput out[W, H, 3]\n"
SMOOTH = "(0.2 + x / 70.0, 0.8 - y / 40.0, 0.3 + (x + y) / 110.0)"
GENERATOR = f"out(c, x, y) = {SMOOTH}[c]\noutput out[3, 38, 22]\n"


def smooth(x: Samples, y: Samples) -> Samples:
    """As `SMOOTH`, with the channels last."""
    x, y = np.broadcast_arrays(x[None, :], y[:, None])
    return np.stack([0.2 + x / 70, 0.8 - y / 40, 0.3 + (x + y) / 110], axis=-1)


def ycbcr(rgb: Samples, matrix: str, bits: int, is_full: bool) -> list[Samples]:
    """The formulas of H.273."""
    red, blue = WEIGHTS[matrix]
    luma = rgb @ [red, 1 - red - blue, blue]
    chroma = [(rgb[..., 2] - luma) / (2 - 2 * blue), (rgb[..., 0] - luma) / (2 - 2 * red)]
    if is_full:
        return [luma * (2**bits - 1), *(it * (2**bits - 1) + 2 ** (bits - 1) for it in chroma)]
    return [it * 2 ** (bits - 8) for it in [16 + 219 * luma, *(128 + 224 * it for it in chroma)]]


class Colour(Case):
    def test_an_identity_changes_no_byte_of_any_y4m(self) -> None:
        plain = "yuv420p yuvj420p yuv422p yuv444p yuv411p yuv420p10le yuv422p12le yuv444p16le yuva444p"
        sited = ["yuv420p -chroma_sample_location left", "yuv420p -chroma_sample_location topleft"]
        for options in [*plain.split(), *sited, "yuv420p -vf setfield=tff,setsar=4/3"]:
            with self.subTest(options):
                # FFmpeg 5 writes odd widths wrongly in deep, subsampled frames.
                stream = clip(f"-pix_fmt {options} {Y4M}", "38x23" if options.endswith("le") else "37x23")
                self.assertEqual(self.filter(IDENTITY, stream), stream)

    def test_an_identity_of_any_type_and_layout_changes_no_byte(self) -> None:
        for declared, options in [
            ("u8[3, W, H]", "yuv420p"),
            ("u16[W, H, C]", "yuv420p"),
            ("f16[4, W, H]", "yuv420p"),
            ("i32[W, H, 3]", "yuv422p10le"),
            ("f64[W, H, 3]", "yuv444p"),
            ("i8[W, H]", "gray"),
            ("u16[W, H]", "gray10le"),
            ("f32[W, H]", "gray16le"),
        ]:
            with self.subTest(declared):
                variables, extents = "a, b, c"[: 3 * declared.count(",") + 1], declared[declared.index("[") :]
                pipeline = f"input img: {declared}\nout({variables}) = img({variables})\noutput out{extents}"
                stream = clip(f"-pix_fmt {options} {Y4M}")
                self.assertEqual(self.filter(pipeline, stream), stream)

    def test_the_smallest_frames(self) -> None:
        for size in ["1x1", "2x3"]:
            stream = clip(f"-pix_fmt yuv420p -chroma_sample_location topleft {Y4M}", size)
            self.assertEqual(self.filter(IDENTITY, stream), stream)

    def test_each_matrix_and_range_agrees_with_ffmpeg(self) -> None:
        rgb = clip("-pix_fmt rgb24 -f rawvideo -")
        for matrix, range_ in [("bt601", "tv"), ("bt709", "tv"), ("bt709", "pc"), ("bt2020", "tv")]:
            with self.subTest(f"{matrix} {range_}"):
                scale = f"scale=out_color_matrix={matrix}:out_range={range_}:flags=accurate_rnd"
                theirs = clip(f"-vf {scale} -color_range {range_} -pix_fmt yuv444p {Y4M}")
                decoded = self.filter(IDENTITY, theirs, f"--matrix {matrix} --out-pix-fmt rgb24")
                self.assert_close(samples(decoded), samples(rgb), 2)
                flags = f"--pix-fmt rgb24 --size W=38,H=22 --format y4m --matrix {matrix} --range {range_}"
                ours = self.filter(IDENTITY, rgb, flags)
                frames = [samples(b"".join(split(it, 38 * 22 * 3)[1])) for it in (ours, theirs)]
                self.assert_close(frames[0], frames[1], 1)
                back = ffmpeg(f"-i - -vf scale=in_color_matrix={matrix} -pix_fmt rgb24 -f rawvideo -", ours)
                self.assert_close(samples(back), samples(rgb), 3)

    def test_chroma_is_read_and_written_where_it_is_sited(self) -> None:
        pixels = smooth(np.arange(38.0), np.arange(22.0))
        for name, (left, top) in {"420jpeg": (0.5, 0.5), "420mpeg2": (0, 0.5), "420paldv": (0, 0)}.items():
            with self.subTest(name):
                # A ramp of whole levels, so that rounding hides nothing.
                x, y = np.meshgrid(np.arange(8) * 2 + left, np.arange(8) * 2 + top)
                planes = [np.full((16, 16), 128), 96 + 4 * x, 96 + 4 * y]
                data = b"".join(plane.astype("u1").tobytes() for plane in planes)
                stream = f"YUV4MPEG2 W16 H16 F1:1 C{name}\nFRAME\n".encode() + data
                full = samples(self.filter(IDENTITY, stream, "--out-pix-fmt yuv444p --format raw")).reshape(3, 16, 16)
                ramp = np.tile(96.0 + 4 * np.arange(16), (16, 1))
                self.assert_close(full[1:, 2:-2, 2:-2], np.stack([ramp, ramp.T])[:, 2:-2, 2:-2], 0)
                inverse = samples(split(self.filter(INVERT, stream), len(data))[1][0])
                self.assert_close(inverse[256:], 256 - samples(data)[256:], 0)
        written = self.finish(GENERATOR, "--out - --format raw --pix-fmt yuv420p16le").stdout
        chroma = ycbcr(smooth(np.arange(19.0) * 2, np.arange(11.0) * 2 + 0.5), "bt601", 16, False)[1]
        self.assert_close(
            samples(written, "<u2")[pixels[..., 0].size :].reshape(2, 11, 19)[0, :, 1:-1], chroma[:, 1:-1], 1
        )

    def test_deep_samples_have_the_standard_levels(self) -> None:
        pixels = smooth(np.arange(38.0), np.arange(22.0))
        for bits, range_ in [(10, "limited"), (12, "full")]:
            flags = f"--out - --pix-fmt yuv444p{bits}le --matrix bt2020 --range {range_}"
            tags, [frame] = split(self.finish(GENERATOR, flags).stdout, 38 * 22 * 6)
            self.assertEqual(tags[-2:], [f"C444p{bits}", f"XCOLORRANGE={range_.upper()}"])
            expected = np.stack(ycbcr(pixels, "bt2020", bits, range_ == "full"))
            self.assert_close(samples(frame, "<u2").reshape(3, 22, 38), expected, 0.51)

    def test_high_definition_is_taken_for_bt709(self) -> None:
        red = "out(x, y, c) = f32(c == 0)\noutput out[1280, 1, 3]"
        done = self.finish(red, "--out - --format y4m", says="bt709")
        self.assertEqual(list(split(done.stdout, 3840)[1][0][::1280]), [63, 102, 240])

    def test_a_pipeline_sees_nothing_outside_black_and_white(self) -> None:
        stream = b"YUV4MPEG2 W4 H1 F1:1 C444\nFRAME\n" + bytes([0, 16, 235, 255] + [128] * 8)
        self.finish(IDENTITY, "--in - --out out.npy", stream)
        self.assertEqual(np.load(self.folder / "out.npy").tolist(), [[[0, 0, 1, 1]]] * 3)
        self.assertEqual(list(self.filter(NEGATIVE, stream)[-12:]), [235, 235, 16, 16] + [128] * 8)

    def test_raw_formats_have_the_layouts_of_ffmpeg(self) -> None:
        rgb = clip("-pix_fmt rgb24 -f rawvideo -", frames=2)
        for name in ["bgr24", "argb", "gbrp", "rgba64le", "gbrpf32le"]:
            with self.subTest(name):
                theirs = clip(f"-pix_fmt {name} -f rawvideo -", frames=2)
                ours = self.filter(IDENTITY, theirs, f"--pix-fmt {name} --size W=38,H=22 --out-pix-fmt rgb24")
                self.assert_close(samples(ours), samples(rgb), 1)
                self.assertEqual(self.filter(IDENTITY, theirs, f"--pix-fmt {name} --size W=38,H=22"), theirs)
        planar = clip("-pix_fmt yuv420p -f rawvideo -")
        nv12 = ffmpeg("-f rawvideo -s 38x22 -i - -pix_fmt nv12 -f rawvideo -", planar)
        self.assertEqual(self.filter(IDENTITY, nv12, "--pix-fmt nv12 --size W=38,H=22"), nv12)
        self.assert_close(
            samples(self.filter(INVERT, nv12, "--pix-fmt nv12 --size W=38,H=22 --out-pix-fmt yuv420p")),
            samples(self.filter(INVERT, planar, "--pix-fmt yuv420p --size W=38,H=22")),
            0,
        )

    def test_alpha_goes_round_a_pipeline_or_is_laid_over_white(self) -> None:
        pixel, flags = bytes([255, 0, 0, 51]), "--pix-fmt rgba --size W=1,H=1"
        self.assertEqual(list(self.filter(INVERT, pixel, flags)), [0, 255, 255, 51])
        self.assertEqual(list(self.filter(IDENTITY, pixel, f"{flags} --out-pix-fmt rgb24")), [255, 204, 204])

    def test_a_gpu_and_the_reference_agree_with_the_cpu(self) -> None:
        stream = clip(f"-pix_fmt yuv420p {Y4M}", "37x23", frames=9)
        expected = samples(self.filter(INVERT, stream))
        for backend in ["vulkan", "reference"]:
            self.assert_close(samples(self.filter(INVERT, stream, f"--backend {backend}")), expected, 1)
        self.assertEqual(self.filter(IDENTITY, stream, "--backend vulkan"), stream)
