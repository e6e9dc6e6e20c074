"""Which OpenMP runtime a module gets. Each test needs a process of its own."""

import shutil
from pathlib import Path

from support import output, python, run

# It prints the sum of the numbers of three threads.
TEAM = '''
import omplower
team = omplower.load("""
    func @omp_get_thread_num() -> i32
    func @team() -> i32 {
      %sum = alloca i32
      %ask = alloca ptr
      store i32 0, %sum
      store @omp_get_thread_num, %ask volatile
      omp.parallel num_threads(3) reduction(add i32 %sum -> %mine) {
        %routine = load ptr, %ask volatile
        %number = call %routine(): () -> i32
        store %number, %mine
        terminator
      }
      %result = load i32, %sum
      return %result
    }""").team
print(team())
'''


def test_libgomp_is_passed_over() -> None:
    preamble = "import ctypes; ctypes.CDLL('libgomp.so.1', ctypes.RTLD_GLOBAL)"
    assert output(python(preamble + TEAM)) == "3"


def test_a_runtime_that_the_process_has_is_reused(tmp_path: Path) -> None:
    # Wheels carry copies under such names. A second runtime would stop the process.
    libomp = output(run("clang-22", "-print-resource-dir")) + "/../../libomp.so"
    copy = shutil.copy(libomp, tmp_path / "libomp-a34b3233.so")
    preamble = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).omp_get_max_threads()"
    assert output(python(preamble + TEAM, copy, OMPLOWER_LIBOMP=libomp)) == "3"


def test_a_missing_runtime_says_what_to_install() -> None:
    preamble = "import omplower._libraries as it; it._LIBOMP_NAMES = ()"
    assert "apt install libomp" in python(preamble + TEAM, OMPLOWER_LIBOMP="").stderr
    assert "OMPLOWER_LIBOMP names gone.so" in python(TEAM, OMPLOWER_LIBOMP="gone.so").stderr


def test_serial_code_needs_no_runtime() -> None:
    code = "import omplower; print(omplower.load('func @f() -> i32 { return 3 }').f())"
    assert output(python(code, OMPLOWER_LIBOMP="gone.so")) == "3"


def test_a_forked_child_can_call() -> None:
    fork = "import os\nif os.fork() == 0: os._exit(team())\nprint(os.wait()[1] >> 8)"
    assert output(python(TEAM + fork)) == "3\n3"
