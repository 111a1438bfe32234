"""Tries the installed Python package, with nothing else but NumPy. Takes the folder of third-party models."""

import gc
import os
import sys
import tracemalloc
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import winnow

MODELS = Path(sys.argv.pop()) / "models"
MNIST = MODELS / "onnx/mnist/model.onnx"
NOBODY = 65534


def stored(name, shape):
    """The data of these TensorProto files comes last."""
    raw = (MODELS / f"onnx/mnist/test_data_set_0/{name}_0.pb").read_bytes()
    return np.frombuffer(raw[-4 * int(np.prod(shape)) :], np.float32).reshape(shape)


IMAGE, SCORES = stored("input", (1, 1, 28, 28)), stored("output", (1, 10))


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.report = winnow.tune(MNIST, threads=1, budget=30)
        winnow.export("device.wtab")

    def assert_right(self, outputs):
        np.testing.assert_allclose(outputs[0], SCORES, atol=1e-4 * np.abs(SCORES).max())

    def test_it_tunes_loads_and_runs(self):
        for source in ({"table": "device.wtab", "strict": True}, {"db": "winnow.db"}):
            model = winnow.Model(MNIST, threads=1, **source)
            assert model.inputs == (winnow.TensorInfo("Input3", np.dtype("f4"), (1, 1, 28, 28)),)
            for inputs in (IMAGE, [IMAGE], {"Input3": IMAGE}, np.asfortranarray(IMAGE)):
                self.assert_right(model.run(inputs))
            assert model.table_status.state == "own"
            assert model.sources["winner"] == sum(model.sources.values()) >= self.report["problems"]
        assert (Path(winnow.__file__).parent / "py.typed").is_file()

    def test_it_runs_without_privilege_from_a_read_only_folder(self):
        Path("shipped").mkdir()
        for source in (MNIST, Path("device.wtab")):
            (Path("shipped") / source.name).write_bytes(source.read_bytes())
        Path("shipped").chmod(0o555)
        if (child := os.fork()) == 0:
            right = False
            try:
                os.chdir("shipped")
                if os.geteuid() == 0:
                    os.setuid(NOBODY)
                self.assert_right(winnow.Model("model.onnx", table="device.wtab", strict=True, threads=1).run(IMAGE))
                right = True
            finally:
                os._exit(not right)
        status = os.waitpid(child, 0)[1]
        Path("shipped").chmod(0o755)
        assert status == 0

    def test_arrays_are_not_copied(self):
        program = winnow.Model(MODELS / "onnx/ultraface/model.onnx", threads=1).bind()
        image = np.ones(program.inputs[0].shape, np.float32)
        expected = program.run(image)
        out = [np.zeros_like(array) for array in expected]
        tracemalloc.start()
        results = program.run(image, out)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < min(array.nbytes for array in out) / 4
        assert all(a is b and np.array_equal(a, c) for a, b, c in zip(results, out, expected, strict=True))

    def test_threads_share_a_model_and_a_program_outlives_it(self):
        model = winnow.Model(MNIST, table="device.wtab", threads=1)
        runs = [model.run] * 4 + [model.bind().run for _ in range(4)]
        with ThreadPoolExecutor(8) as pool:
            for outputs in pool.map(lambda run: [run(IMAGE) for _ in range(100)][-1], runs):
                self.assert_right(outputs)
        last = runs[-1]
        del model, runs
        gc.collect()
        self.assert_right(last(IMAGE))

    def test_results_whose_shape_depends_on_data_are_the_callers_own(self):
        model = winnow.Model(MODELS / "onnx/silero_vad/model.onnx", threads=1)
        inputs = {"input": np.full((1, 576), 0.1, "f4"), "state": np.zeros((2, 1, 128), "f4"), "sr": np.int64(16000)}
        speech, state = model.run(inputs)
        before = state.copy()
        later = model.run(inputs | {"state": state})[1]
        assert speech.shape == (1, 1)
        assert np.array_equal(state, before)
        assert not np.array_equal(state, later)

    def test_a_bad_table_gives_defaults_whose_misses_can_be_tuned(self):
        Path("cut.wtab").write_bytes(Path("device.wtab").read_bytes()[:-1])
        model = winnow.Model(MNIST, table="cut.wtab", threads=1)
        self.assert_right(model.run(IMAGE))
        assert model.table_status.state == "damaged"
        Path("misses.txt").write_text(model.misses())
        assert winnow.tune("misses.txt", threads=1)["problems"] == self.report["problems"]

    def test_bad_input_raises_with_the_cause(self):
        model = winnow.Model(MNIST, threads=1)
        frozen = np.frombuffer(bytes(40), "f4").reshape(1, 10)
        shared = IMAGE.copy()
        for kind, message, call in [
            (winnow.Error, "missing.onnx", lambda: winnow.Model("missing.onnx")),
            (winnow.Error, "missing.wtab", lambda: winnow.Model(MNIST, table="missing.wtab", strict=True)),
            (winnow.Error, "missing.onnx", lambda: winnow.tune("missing.onnx")),
            (winnow.Error, "takes", lambda: model.run(IMAGE[0])),
            (TypeError, "float32, not float64", lambda: model.run(IMAGE.astype(float))),
            (ValueError, "Input3", lambda: model.run({"x": IMAGE})),
            (ValueError, "shape", lambda: model.bind().run(IMAGE[0])),
            (ValueError, "writable", lambda: model.run(IMAGE, frozen)),
            (ValueError, "overlap", lambda: model.run(shared, shared[0, 0, :1, :10])),
        ]:
            with self.subTest(message), self.assertRaisesRegex(kind, message):  # noqa: PT027
                call()


unittest.main()
