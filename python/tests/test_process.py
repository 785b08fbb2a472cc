"""Threads, signals, forks and the command."""

import json
import pickle
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import kalpha
import numpy as np
import pytest
from conftest import CENTER, THETA, attenuation, distance, geometry, usable, volume

PRELUDE = f"import os, sys; sys.path.append({str(Path(__file__).parent)!r}); from conftest import *\n"


def python(code, **how):
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, **how)


def output_of(code):
    with python(code) as process:
        try:
            return process.communicate(timeout=120)[0]
        finally:
            process.kill()


def test_importing_opens_no_gpu_and_the_command_needs_no_numpy():
    assert output_of("import sys, kalpha.__main__; print('numpy' in sys.modules)") == "False\n"
    loaded = output_of(
        "from kalpha import *; import kalpha.fft, kalpha.diffraction; print(open('/proc/self/maps').read())"
    )
    assert "_kalpha" in loaded and "libcuda" not in loaded and "OpenCL" not in loaded


def test_every_name_has_documentation():
    for module in [kalpha, kalpha.corrections, kalpha.diffraction, kalpha.fft]:
        assert all(getattr(module, name).__doc__ for name in module.__all__)


def test_the_command_runs(scan_file):
    command = [
        sys.executable,
        "-m",
        "kalpha",
        "recon",
        scan_file,
        "--json",
        "-o",
        scan_file.with_name("out.npy"),
    ]
    assert abs(json.loads(subprocess.check_output(command))["center"] - CENTER) < 0.1
    assert [subprocess.call(words, stderr=subprocess.DEVNULL) for words in (command, command[:4])] == [1, 2]


def test_other_threads_run_during_a_call():
    A, views, ticks = kalpha.Projector(geometry(256), device="cpu"), attenuation(256), 0
    worker = threading.Thread(target=A.adjoint, args=[views])
    # With this, the lock changes hands only where it is given up.
    interval, _ = sys.getswitchinterval(), sys.setswitchinterval(1000)
    try:
        worker.start()
        while worker.is_alive():
            ticks += 1
            time.sleep(1e-4)
    finally:
        sys.setswitchinterval(interval)
    assert ticks > 3


def test_progress_is_told_on_the_callers_thread_and_its_exception_stops_the_work():
    given, heard = {"angles": THETA, "center": CENTER}, []
    kalpha.reconstruct(
        attenuation(), progress=lambda step: heard.append((step, threading.get_ident())), **given
    )
    assert heard[-1][0] == kalpha.Progress(done=3, total=3) and {thread for _, thread in heard} == {
        threading.get_ident()
    }
    with pytest.raises(ZeroDivisionError):
        kalpha.reconstruct(
            attenuation(),
            method="sirt",
            iterations=10**6,
            progress=lambda step: 1 / (step.iteration is None),
            **given,
        )


@pytest.mark.parametrize(
    "call",
    [
        "kalpha.reconstruct(attenuation(), angles=THETA, center=CENTER, **endless)",
        "kalpha.ReconPlan(geometry(), **endless).run(attenuation())",
    ],
)
def test_ctrl_c_stops_a_call_and_the_next_one_works(call):
    code = f"""endless = dict(method='sirt', iterations=10**6)
try:
    print(flush=True)
    {call}
except KeyboardInterrupt:
    print(distance(kalpha.project(volume(), geometry()), attenuation()) < 0.005)"""
    with python(PRELUDE + code, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        try:
            process.stdout.readline()
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "True\n"
        finally:
            process.kill()


def test_after_a_fork_the_cpu_works_and_a_gpu_is_refused(device):
    code = f"""plan = kalpha.Projector(geometry(), device={device!r})
def work(device):
    return distance(kalpha.reconstruct(attenuation(), angles=THETA, device=device), volume()) < 0.02
work({device!r})
if os.fork() == 0:
    for attempt in [lambda: work('cpu'), lambda: work({device!r}), lambda: plan.forward(volume())]:
        try:
            print(attempt())
        except kalpha.DeviceError as error:
            print('spawn' in str(error) and 'refused')
    del plan
    sys.exit()
print(os.wait()[1], work({device!r}))"""
    assert output_of(PRELUDE + code).split() == [
        "True",
        "True" if device == "cpu" else "refused",
        "refused",
        "0",
        "True",
    ]


def test_threads_share_a_device_and_a_plan(device):
    A, errors = kalpha.Projector(geometry(), device=device), []

    def work(gain):
        for _ in range(5):
            errors.append(distance(A.forward(gain * volume()), gain * attenuation()))
            errors.append(
                distance(kalpha.calc("k * v", volume(), define={"k": gain}, device=device), gain * volume())
            )

    threads = [threading.Thread(target=work, args=[gain]) for gain in (1, 2, 3)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert len(errors) == 30 and max(errors) < 0.005


def test_devices_are_listed_and_never_replaced():
    assert usable("cpu") and sum(found.is_default for found in kalpha.devices()) == 1
    assert "1 thread" in repr(kalpha.Device("cpu", threads=1))
    with pytest.raises(kalpha.DeviceError, match="cuda:99"):
        kalpha.Device("cuda:99")


def test_ctrl_c_stops_a_solver_in_a_fork():
    code = """import signal
kalpha.reconstruct(attenuation(), angles=THETA, device='cpu')
if os.fork() == 0:
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        kalpha.reconstruct(attenuation(), angles=THETA, center=45.3, method='sirt', iterations=10**6, device='cpu')
    except KeyboardInterrupt:
        print('stopped')
    sys.exit()
os.wait()"""
    assert output_of(PRELUDE + code).split() == ["stopped"]


def test_progress_cannot_run_the_plan_that_calls_it():
    plan = kalpha.ReconPlan(geometry(), method="cgls", device="cpu")
    with pytest.raises(kalpha.ArgumentError, match="is calling it"):
        plan.run(attenuation(), progress=lambda _: plan.run(attenuation()))
    assert plan.run(attenuation()).any()


def test_a_pickle_has_public_names_and_the_mask_that_was_given():
    mask = np.ones((96, 96))
    plan = kalpha.ReconPlan(geometry(), method="cgls", mask=mask, device="cpu")
    mask[:48] = 0
    stored = pickle.dumps(plan)
    assert b"kalpha._" not in stored
    np.testing.assert_array_equal(pickle.loads(stored).run(attenuation()), plan.run(attenuation()))
