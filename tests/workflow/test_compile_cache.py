import os
import subprocess
import sys

KERNEL = "from metagrove.jit import kernel\n@kernel\ndef twice(x): return 2 * x\nprint(twice(21))\n"


def test_cold_jobs_share_one_cache_and_repair_it_when_damaged(tmp_path):
    (tmp_path / "job.py").write_text(KERNEL)
    environment = os.environ | {"METAGROVE_CACHE": str(tmp_path / "cache")}

    def compilations(jobs):
        command, pipes = [sys.executable, tmp_path / "job.py"], subprocess.PIPE
        started = [
            subprocess.Popen(command, env=environment, stdout=pipes, stderr=pipes, text=True)
            for _ in range(jobs)
        ]
        outputs = [job.communicate() for job in started]
        assert [answer for answer, _ in outputs] == ["42\n"] * jobs
        return sum("compiling" in messages for _, messages in outputs)

    assert compilations(3) >= 1
    assert compilations(1) == 0
    for file in tmp_path.glob("cache/**/*.nb[ic]"):
        file.write_bytes(file.read_bytes()[:40])
    assert compilations(1) == 1
    assert compilations(1) == 0


def test_a_warm_job_does_not_load_the_compiler(tmp_path):
    (tmp_path / "job.py").write_text(KERNEL + "import sys\nprint('numba.np.linalg' in sys.modules)")
    environment = os.environ | {"METAGROVE_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, tmp_path / "job.py"]
    cold, warm = (subprocess.check_output(command, env=environment, text=True) for _ in range(2))
    assert (cold, warm) == ("42\nTrue\n", "42\nFalse\n")
