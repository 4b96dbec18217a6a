"""`fit` as a guest in the caller's process."""

import io
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch

import gcnbench
from tests.fitting.graphs import ON_TORCH, TILED, fit, output_of, script

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a pty and fork")


@contextmanager
def on_a_terminal(code):
    """The child, and a function that reads its terminal up to some text."""
    ours, theirs = os.openpty()
    child = subprocess.Popen(
        script(code),
        stderr=theirs,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(theirs)

    def read_until(text):
        seen = ""
        while text not in seen:
            seen += os.read(ours, 1).decode()
        return seen

    try:
        yield child, read_until
    finally:
        child.kill()
        child.wait()
        os.close(ours)


def test_it_is_silent_and_imports_no_harness_and_no_torch():
    code = """
        for keywords in {}, TILED:
            fitted = fit(**keywords)
            fitted.embeddings(), fitted.save("m.npz")
            gcnbench.load_model("m.npz").predict(arrays()["data"], arrays()["features"])
        assert not {"hydra", "omegaconf", "mlflow", "torch"} & set(sys.modules)
        assert not {"gcnbench.harness", "gcnbench.results"} & set(sys.modules)
    """
    done = output_of(script(code))
    assert (done.stdout, done.stderr) == ("", "")


@pytest.mark.slow
def test_threads_and_random_state_are_left_as_they_were():
    code = """
        import pickle, random, signal, numba, scipy.linalg, threadpoolctl, torch

        def state():
            pools = {p["filepath"]: p["num_threads"] for p in threadpoolctl.threadpool_info()}
            randomness = random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()
            threads = numba.get_num_threads(), torch.get_num_threads()
            return pools, threads, pickle.dumps(randomness), signal.getsignal(signal.SIGINT)

        numba.set_num_threads(2)
        torch.set_num_threads(2)
        threadpoolctl.threadpool_limits(2, "blas")
        before = state()
        for keywords in TILED, ON_TORCH, {**ON_TORCH, "threads": 500}, {"threads": 500}:
            fitted = fit(**keywords)
            fitted.logits(), fitted.to_torch()
            assert state() == before, keywords
        assert "torch_geometric" not in sys.modules
    """
    output_of(script(code))


def test_the_callers_torch_modes_do_not_reach_the_training():
    expected = fit(**ON_TORCH)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.autocast("cpu"):
            fitted = fit(**ON_TORCH)
            logits = fitted.logits()
    finally:
        torch.set_default_dtype(torch.float32)
    assert fitted.losses == expected.losses
    assert np.array_equal(logits, expected.logits())


def test_calls_from_several_threads_give_what_they_give_alone():
    def run(keywords):
        fitted = fit(epochs=30, threads=2, **keywords)
        return fitted.losses, fitted.logits().tolist()

    jobs = [{"seed": seed, **keywords} for keywords in (TILED, ON_TORCH) for seed in (1, 2)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(run, jobs))
    assert together == list(map(run, jobs))


@posix
def test_ctrl_c_on_a_terminal_returns_the_last_whole_epoch():
    code = """
        fit(quiet=True, **TILED)
        for number in range(5):
            fitted = fit(epochs=10**9, **TILED)
            fitted.save(f"{number}.npz")
            print(len(fitted.losses), fitted.interrupted)
    """
    with on_a_terminal(code) as (child, read_until):
        for number in range(5):
            seen = read_until("Epoch 1/" if number else "Preparing")
            assert "/5," not in seen
            child.send_signal(signal.SIGINT)
            assert ", interrupted" in read_until("\n")
        lines = child.communicate()[0].splitlines()
    assert len(lines) == 5
    for number, (epochs, interrupted) in enumerate(map(str.split, lines)):
        assert interrupted == "True"
        whole = fit(epochs=int(epochs), **TILED)
        np.testing.assert_equal(gcnbench.load_model(f"{number}.npz").arrays, whole.arrays)


def test_a_second_ctrl_c_before_any_epoch_is_raised():
    class Impatient:
        def __array__(self, *_, **__):
            for _ in range(2):
                signal.raise_signal(signal.SIGINT)
                reached.append(True)

    reached, earlier = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            fit(features=Impatient())
        assert reached == [True]
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, earlier)


def test_a_notebook_sees_the_progress(monkeypatch):
    stream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr(sys, "stdout", stream)
    fitted = fit(validate=True)
    last = f"Epoch 5/5, loss {fitted.losses[-1]:.4f}, validation accuracy"
    assert stream.getvalue().rpartition("\r")[2].startswith(last)


@posix
@pytest.mark.slow
def test_a_forked_process_trains_or_says_why_not():
    code = """
        import multiprocessing, numba
        from concurrent.futures import ProcessPoolExecutor

        def in_a_child():
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                return [pool.submit(fit).result().losses for _ in range(2)]

        gcnbench.fit
        assert in_a_child() == [losses := fit().losses] * 2
        try:
            assert in_a_child() == [losses] * 2
        except gcnbench.UsageError as error:
            assert numba.threading_layer() == "omp" and "spawn" in str(error)
    """
    output_of(script(code))
