"""Frames in time: their order, what carries between them, where they go, and how a video ends."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
from harness import IDENTITY, NEGATIVE, TIMEOUT, Y4M, Case, clip, ffmpeg, grey_clip, levels, samples, split

DIFFERENCE = """
input img: u8[W, H]
input before: u8[W, H] from kept
kept(x, y) = img(x, y)
change(x, y) = absd(img(x, y), before(x, y))
output change[W, H]
output kept[W, H]
"""
COUNTER = """
param n: i32 = 0 from frame
param t: f32 = 0.0 from clock
input total: i32[1] = [0] from next
next(i) = total(i) + n
out(x, y) = u8(select(x == 0, next(0), i32(round(t * 60))))
output out[4, 2]
output next[1]
"""
MEASURED = NEGATIVE + "level() = print(img(0, 0))\noutput level[]\n"


class Streams(Case):
    def test_it_stands_between_two_ffmpegs(self) -> None:
        tintype = " ".join(self.command(IDENTITY, "--in - --out -"))
        source = "ffmpeg -v error -f lavfi -i testsrc2=size=64x48 -frames:v 12"
        script = f"{source} -f yuv4mpegpipe - | {tintype} | ffmpeg -v error -i - -c:v ffv1 out.mkv"
        subprocess.run(script, shell=True, check=True, cwd=self.folder, timeout=TIMEOUT, stdin=subprocess.DEVNULL)
        original = ffmpeg("-f lavfi -i testsrc2=size=64x48 -frames:v 12 -f rawvideo -")
        self.assertEqual(ffmpeg(f"-i {self.folder}/out.mkv -f rawvideo -"), original)

    def test_pipes_by_other_names(self) -> None:
        self.assertEqual(levels(self.finish(NEGATIVE, "--in /dev/stdin --out /dev/stdout", grey_clip(5)).stdout), [250])
        self.finish(NEGATIVE, "--in /dev/stdin --out -", grey_clip(5), 2, "--format y4m")

    def test_tags_pass_through_and_the_size_is_the_outputs(self) -> None:
        stream = grey_clip(1, tags="W4 H2 F24000:1001 Ip A10:11 Cmono XMINE=é").replace(b"FRAME", b"FRAME Xa")
        tags, _ = split(self.filter(NEGATIVE.replace("out[W, H]", "out[W / 2, H]"), stream), 4)
        self.assertEqual(tags, ["W2", "H2", "F24000:1001", "Ip", "A10:11", "Cmono", "XMINE=é"])
        self.assertIn("F50:1", split(self.filter(NEGATIVE, stream, "--fps 50"), 8)[0])

    def test_a_fed_back_input_starts_as_the_first_frame_and_carries(self) -> None:
        shades = [10, 30, 35, 100, 90, 91, 200, 0, 7, 9, 40]
        for backend in ["cpu", "vulkan"]:
            changes = levels(self.filter(DIFFERENCE, grey_clip(*shades), f"--backend {backend}"))
            self.assertEqual(changes, [0, *np.abs(np.diff(shades))])

    def test_the_clock_follows_the_frame_rate(self) -> None:
        timed = "param t: f32 = 0.0 from clock\nparam live: bool = false from video\n" + NEGATIVE
        timed = timed.replace("255 - img(x, y)", "img(x, y) + u8(round(t * 100)) + u8(live)")
        self.assertEqual(levels(self.filter(timed, grey_clip(0, 0, 0))), [1, 11, 21])
        self.assertEqual(levels(self.filter(timed, grey_clip(0, 0, 0), "--fps 12.5 --frames 2")), [1, 9])

    def test_a_generator_saves_every_frame(self) -> None:
        self.finish(COUNTER, "--frames 6 --fps 30 --out out.y4m --out out=f%02d.npy --out next=next.csv")
        tags, frames = split((self.folder / "out.y4m").read_bytes(), 8)
        self.assertEqual(tags[:3], ["W4", "H2", "F30:1"])
        self.assertEqual([list(frame[:2]) for frame in frames], [[n * (n + 1) // 2, 2 * n] for n in range(6)])
        self.assertEqual([np.load(self.folder / f"f0{n}.npy").tobytes() for n in range(6)], frames)
        self.assertEqual((self.folder / "next.csv").read_text().split()[:3], ["frame,i,next", "0,0,0", "1,0,1"])
        self.finish(COUNTER, "--out out=last.npy --frames 6 --fps 30")
        self.assertEqual(np.load(self.folder / "last.npy").tobytes(), frames[-1])
        self.finish(COUNTER, "--out again.y4m", status=2, says="--frames")

    def test_numbered_images_in_and_out(self) -> None:
        clip(f"-start_number 8 {self.folder}/in%d.png", frames=4)
        self.finish(IDENTITY, "--in in%d.png --out out%03d.png --out all.rgb")
        original = clip("-pix_fmt rgb24 -f rawvideo -", frames=4)
        self.assertEqual(ffmpeg(f"-start_number 8 -i {self.folder}/out%03d.png -f rawvideo -"), original)
        self.assertEqual((self.folder / "all.rgb").read_bytes(), original)
        self.finish(IDENTITY, "--in in%d.png --out ./in%d.png", status=2, says="would replace")
        self.finish(IDENTITY, "--in none%d.png --out o%d.png", status=1, says="no file matches")
        clip(f"-y {self.folder}/in11.png", "8x8", frames=1)
        self.finish(IDENTITY, "--in in%d.png --out o%d.png --start-number 1", status=1, says="in11.png has the extents")
        self.assertEqual(
            [name for name in self.listing() if len(name) == 6 and "o" in name], ["o1.png", "o2.png", "o3.png"]
        )

    def test_deep_frames_give_deep_images(self) -> None:
        self.finish(IDENTITY, "--in - --out f%d.png", clip(f"-pix_fmt yuv444p10le {Y4M}", frames=1))
        self.assertEqual((self.folder / "f0.png").read_bytes()[24], 16)

    def test_numbers_have_a_row_for_each_frame_and_stay_out_of_a_stream(self) -> None:
        done = self.finish(MEASURED, "--in - --out - --out level=l.json", grey_clip(5, 6), says="frame 1: 6")
        self.assertEqual(levels(done.stdout), [250, 249])
        self.assertEqual(
            json.loads((self.folder / "l.json").read_text()), [{"frame": n, "level": 5 + n} for n in (0, 1)]
        )
        self.assertEqual(
            self.finish(MEASURED, "--in - --out level=-", grey_clip(5, 6)).stdout, b"frame,level\n0,5\n1,6\n"
        )
        self.assertIn(b"frame 1: level = 6\n", self.finish(MEASURED, "--in - --out o.y4m", grey_clip(5, 6)).stdout)

    def test_two_videos_and_a_still_go_together(self) -> None:
        (self.folder / "b.y4m").write_bytes(grey_clip(1, 2))
        mix = "input a: u8[W, H]\ninput b: u8[W, H]\ninput k: u8[1]\nf(x, y) = a(x, y) + b(x, y) * k(0)\noutput f[W, H]"
        done = self.finish(mix, "--in a=- --in b=b.y4m --in k=3 --out -", grey_clip(10, 20, 30), says="left out")
        self.assertEqual(levels(done.stdout), [13, 26])

    def test_sensor_dumps_and_frames_in_the_inputs_own_layout(self) -> None:
        self.assertEqual(list(self.filter(NEGATIVE, bytes([1, 2, 3, 4]), "--size W=2,H=1")), [254, 253, 252, 251])
        dumps = np.array([0, 4095], ">u2").tobytes()
        self.assertEqual(list(self.filter(NEGATIVE, dumps, "--size W=1,H=1 --raw u12be --format raw")), [255, 0])

    def test_a_sweep_and_a_small_memory_budget(self) -> None:
        (self.folder / "in.y4m").write_bytes(grey_clip(1, 2))
        gain = "param k: u8 = 1\n" + NEGATIVE.replace("255 -", "k *")
        self.finish(gain, "--in in.y4m --out o.y4m --sweep k=2,3")
        self.assertEqual([levels((self.folder / f"o.k={k}.y4m").read_bytes()) for k in (2, 3)], [[2, 4], [3, 6]])
        stream = clip(f"-pix_fmt yuv420p {Y4M}", "256x200", frames=2)
        self.assertEqual(self.filter(IDENTITY, stream, "--memory 1"), stream)

    def test_a_stream_that_is_cut_short_fails_after_its_whole_frames(self) -> None:
        stream = grey_clip(*range(9))
        for cut in [1, 8, 9, 13]:
            done = self.finish(NEGATIVE, "--in - --out - --out out=o.y4m", stream[:-cut], 1, "cut short: after 8 whole")
            self.assertEqual(levels(done.stdout), [255 - level for level in range(8)])
            self.assertEqual((self.folder / "o.y4m").read_bytes(), done.stdout)
        done = self.finish(NEGATIVE, "--in - --out - --size W=2,H=1", bytes(5), 1, "cut short")
        self.assertEqual(len(done.stdout), 4)
        self.assertEqual(
            levels(self.finish(NEGATIVE, "--in - --out -", stream + b"junk\n", 1, "damaged").stdout)[8], 247
        )
        self.assertEqual(self.filter(NEGATIVE, grey_clip()), grey_clip())

    def test_a_failed_require_names_its_frame_and_replaces_no_file(self) -> None:
        checked = NEGATIVE.replace("img(x, y)\n", 'require(img(x, y) < 3, img(x, y), "too bright")\n')
        (self.folder / "old.y4m").write_bytes(b"old")
        done = self.finish(checked, "--in - --out - --out out=old.y4m", grey_clip(1, 2, 3, 1), 1, "frame 2: ")
        self.assertEqual((levels(done.stdout), (self.folder / "old.y4m").read_bytes()), ([254, 253], b"old"))
        self.assertEqual(self.listing(), ["old.y4m"])

    def test_mistakes_are_named(self) -> None:
        (self.folder / "a.y4m").write_bytes(grey_clip(1))
        for arguments, stdin, status, says in [
            ("--in - --out -", b"", 1, "it is empty"),
            ("--in - --out -", b"\x89PNG and so on", 1, "not a y4m stream"),
            ("--in - --out -", b"YUV4MPEG2 W4 H2", 1, "cut short"),
            ("--in - --out -", b"YUV4MPEG2 W0 H2\n", 1, "width"),
            ("--in - --out -", b"YUV4MPEG2 W4 H2 F1:0\n", 1, "frame rate"),
            ("--in - --out -", b"YUV4MPEG2 W4 H2 C42\n", 1, "colour space"),
            ("--in - --out -", b"YUV4MPEG2 W2000000000 H2000000000\n", 1, "1 GiB"),
            ("--in - --out - --pix-fmt rgb24", bytes(99), 2, "--size W=1920,H=1080"),
            ("--in - --out - --pix-fmt rgb565", b"", 2, "yuv420p"),
            ("--in a.y4m --out b.y4m --out-pix-fmt rgb24", b"", 2, "can't hold"),
            ("--in a.y4m --out a.y4m", b"", 2, "would replace"),
            ("--in a.y4m --out - --out out=-", b"", 2, "standard output"),
            ("--in a.y4m --out b.mp4", b"", 2, "ffmpeg"),
            ("--in a.y4m --out img=b.y4m", b"", 2, "only outputs"),
            ("--in a.y4m --out - --stats", b"", 2, "--stats"),
            ("--in a.y4m --out missing/f%d.png", b"", 1, "folder"),
        ]:
            with self.subTest(arguments, stdin=stdin):
                self.assertEqual(self.finish(NEGATIVE, arguments, stdin, status, says).stdout, b"")
                self.assertEqual(self.listing(), ["a.y4m"])

    def test_a_frame_comes_out_before_the_next_goes_in(self) -> None:
        process = self.start(NEGATIVE, "--in - --out -")
        assert process.stdin and process.stdout
        watchdog = threading.Timer(TIMEOUT, process.kill)
        watchdog.start()
        self.addCleanup(watchdog.cancel)
        process.stdin.write(grey_clip())
        for level in range(3):
            process.stdin.write(b"FRAME\n" + bytes([level] * 8))
            while process.stdout.readline() not in (b"FRAME\n", b""):
                pass
            self.assertEqual(samples(process.stdout.read(8)).tolist(), [255 - level] * 8)

    def test_a_closed_pipe_ends_an_endless_video_quietly(self) -> None:
        process = self.start(COUNTER, "--frames 4000000000 --out - --format y4m")
        assert process.stdout and process.stderr
        process.stdout.read(100)
        process.stdout.close()
        self.assertEqual((process.wait(TIMEOUT), process.stderr.read()), (0, b""))

    def test_an_interruption_leaves_no_file(self) -> None:
        process = self.start(NEGATIVE, "--in - --out o.y4m")
        assert process.stdin
        process.stdin.write(grey_clip(1))
        while not self.listing() or not any(path.stat().st_size for path in self.folder.glob(".tintype-*")):
            self.assertIsNone(process.poll())
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        self.assertEqual((process.wait(TIMEOUT), self.listing()), (130, []))

    def test_memory_does_not_grow_with_the_length(self) -> None:
        def peak(frames: int) -> int:
            corner = "input img: u8[W, H]\nout(x, y) = img(x, y)\noutput out[W, H]"
            with open(self.folder / "in.gray", "wb") as file:
                file.truncate(frames * 128 * 128)
            command = self.command(corner, "--in in.gray --size W=128,H=128 --out - --format raw")
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=self.folder) as process:
                _, status, usage = os.wait4(process.pid, 0)
            self.assertEqual(status, 0)
            return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

        self.assertLess(peak(600) - peak(20), 580 * 128 * 128 / 3)
