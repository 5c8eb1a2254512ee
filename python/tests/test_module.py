"""The installed wheel: the module beside the programs."""

import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from importlib import metadata
from pathlib import Path

import gfxbin
import pandas
import pytest

TESTDATA = Path(__file__).parents[2] / "testdata"
PROGRAMS = Path(sys.executable).parent
LIBRARY = TESTDATA / "sample/libsample.so"
BROKEN = TESTDATA / "launch/arg-count.so"
GFX90A = TESTDATA / "objects/kernels-gfx90a.hsaco"
GFX1100 = TESTDATA / "objects/kernels-gfx1100.hsaco"


def command(*arguments):
    run = subprocess.run([PROGRAMS / "gfxbin", *arguments, "--format=json"], capture_output=True, check=False)
    return json.loads(run.stdout), run.returncode


@pytest.mark.parametrize(
    ("name", "inputs", "keywords", "flags"),
    [
        ("list", [LIBRARY], {}, ""),
        ("kernels", [LIBRARY], {"target": ["gfx90a", "MI300X"], "code": True}, "-t gfx90a,gfx942 --code"),
        ("kernels", [LIBRARY], {"kernel": "scale", "demangle": True}, "-k scale --demangle"),
        ("inspect", [LIBRARY], {"target": "gfx90a", "kernel": "saxpy"}, "-t gfx90a -k saxpy"),
        ("disasm", [GFX90A], {"kernel": "saxpy", "live": True}, "-k saxpy --live"),
        (
            "validate",
            [LIBRARY],
            {"require": "gfx1030", "rocm": "5.7", "notes": True},
            "--require gfx1030 --rocm 5.7 --notes",
        ),
        ("validate", [BROKEN], {"warn": ["arg-count"]}, "-W arg-count"),
        ("validate", [BROKEN], {"baseline": BROKEN}, f"--baseline={BROKEN}"),
        ("explain", [LIBRARY], {"gpu": "RX 6700 XT", "rocm": "6.4"}, "--gpu=RX6700XT --rocm 6.4"),
        ("supports", [LIBRARY], {"rocm": "6.4"}, "--rocm 6.4"),
        ("diff", [TESTDATA / "diff/old.so", TESTDATA / "diff/new.so"], {"deny": "warnings"}, "-D warnings"),
    ],
)
def test_results_are_those_of_the_command(name, inputs, keywords, flags):
    result = getattr(gfxbin, name)(*inputs, **keywords)
    expected, status = command(name, *inputs, *flags.split())
    if name in ("validate", "diff"):
        expected["passed"] = status == 0
    assert result == expected


@pytest.mark.parametrize("convert", [bytes, bytearray, memoryview])
def test_bytes_go_straight_in(convert):
    table = pandas.DataFrame(gfxbin.kernels(convert(GFX90A.read_bytes()))["kernels"])
    assert list(table["name"]) == [kernel["name"] for kernel in gfxbin.kernels(str(GFX90A))["kernels"]]
    assert len(table) == 4


def test_bundle_and_unbundle_round_trip(tmp_path):
    bundle = gfxbin.bundle([GFX90A.read_bytes(), GFX1100], compress=True)
    assert bundle.startswith(b"CCOB")
    found = {file["target"]: file["data"] for file in gfxbin.unbundle(bundle)["files"]}
    assert found == {"gfx90a": GFX90A.read_bytes(), "gfx1100": GFX1100.read_bytes()}

    written = gfxbin.bundle(found, compress=True, output=tmp_path / "k.hipfb")
    assert Path(written["path"]).read_bytes() == bundle
    (file,) = gfxbin.unbundle(tmp_path / "k.hipfb", target="gfx1100", output=tmp_path / "out")["files"]
    assert Path(file["path"]).read_bytes() == GFX1100.read_bytes()


def test_an_error_has_its_place_and_the_other_results(tmp_path):
    cut = tmp_path / "cut.hipfb"
    cut.write_bytes(gfxbin.bundle([GFX90A])[:-100])
    with pytest.raises(gfxbin.Error, match="cut short") as raised:
        gfxbin.list([cut, LIBRARY])
    # As it comes back from a worker process.
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.path, error.bundle, error.offset) == (str(cut), 0, 4096)
    assert error.entry.endswith("gfx90a")
    assert [file["path"] for file in error.result["files"]] == [str(LIBRARY)]


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: gfxbin.list(3), TypeError, "a path or bytes"),
        (lambda: gfxbin.validate([]), ValueError, "no inputs"),
        (lambda: gfxbin.validate(LIBRARY, require=[]), ValueError, "empty"),
        (lambda: gfxbin.validate(LIBRARY, deny="arg-cont"), ValueError, "arg-count"),
        (lambda: gfxbin.kernels(LIBRARY, kernel="("), ValueError, "regex"),
        (lambda: gfxbin.kernels(b"text"), gfxbin.Error, "<bytes>"),
        (lambda: gfxbin.bundle({"gfx942": GFX90A}), gfxbin.Error, "contradicts"),
    ],
)
def test_mistakes_are_named(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


def test_another_thread_runs_meanwhile_and_can_interrupt(tmp_path):
    """The call waits at a pipe, which opens for the other thread only once the call has begun."""
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    returned = threading.Event()

    def interrupt():
        with pipe.open("wb"):
            os.kill(os.getpid(), signal.SIGINT)
            returned.wait(30)

    thread = threading.Thread(target=interrupt)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        gfxbin.list(pipe)
    assert thread.is_alive()
    returned.set()
    thread.join()
    signal.signal(signal.SIGINT, previous)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_ask_too():
    expected = gfxbin.validate(LIBRARY)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(gfxbin.validate, [LIBRARY]).get(30) == expected


@pytest.mark.parametrize("program", ["gfxbin", "gfxbin-bundler"])
def test_the_programs_are_native(program):
    assert (PROGRAMS / program).read_bytes().startswith(b"\x7fELF")
    subprocess.run([PROGRAMS / program, "--version"], capture_output=True, check=True)


def test_the_versions_agree():
    printed = subprocess.check_output([PROGRAMS / "gfxbin", "--version"], text=True)
    assert printed.split()[1] == gfxbin.__version__ == metadata.version("gfxbin")
    assert f'"gfxbin-{gfxbin.__version__}.data/scripts/"' in (TESTDATA.parent / "pyproject.toml").read_text()
    assert "-abi3-" in metadata.distribution("gfxbin").read_text("WHEEL")
