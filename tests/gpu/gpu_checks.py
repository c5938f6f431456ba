"""Checks of tests/gpu/run on whole recordings; gpu_plan.py puts them in order.

Each stores what it observes in `seen`, and asserts only what gapscope relies on or promises.
"""

from statistics import median

from gpu_machine import HERE, Run

CHECKS = []
SAC_STEPS = 30


def check(function):
    CHECKS.append(function)
    return function


def describe_injection(machine, command, seen):
    run = machine.record(command)
    seen.update(run.rows("SELECT key, value FROM metadata WHERE key LIKE 'cupti%'"))
    seen.update(kernels=run.kernels, warnings=run.warnings)
    seen["launches_by_line"] = run.rows(
        "SELECT name, line, count(*) FROM event_details WHERE role LIKE '%launch' GROUP BY 1, 2"
    )
    assert run.kernels > 0, "no kernel was recorded"
    assert not any("probe" in warning or "is missing" in warning for warning in run.warnings)
    library = machine.cuda("injection_backtrace.c", "-shared", "-Xcompiler", "-fPIC")
    seen["backtrace"] = machine.run(command, CUDA_INJECTION64_PATH=library).stderr.splitlines()


def range_times_us(run):
    return dict(
        run.rows(
            "SELECT name, duration_ns / 1000 FROM event_details"
            " WHERE kind = 'range' AND role != 'profiler' ORDER BY start_ns"
        )
    )


def marked_lines(source):
    lines = enumerate((HERE / source).read_text().splitlines(), 1)
    return {text.split("line: ")[1]: number for number, text in lines if "line: " in text}


@check
def tiny_copy_behind_a_long_kernel(machine, seen):
    line = marked_lines("tiny_copy.cu")
    for bare in (False, True):
        run = machine.record([machine.cuda("tiny_copy.cu")], bare=bare)
        seen.update(kernels=run.kernels, warnings=run.warnings, ledger=run.report["ledger"])
        assert run.kernels == 100
        wait = seen["wait"] = next(w for w in run.report["waits"] if w["name"] == "cudaMemcpy")
        assert (wait["line"], wait["launched_at"]["line"]) == (line["copy"], line["spin"])
        assert wait["own_ns"] < wait["host_ns"] / 10


@check
def injection_into_pytorch(machine, seen):
    describe_injection(machine, machine.python("torch", "infer"), seen)


@check
def injection_into_jax(machine, seen):
    describe_injection(machine, machine.python("jax"), seen)


@check
def raw_buffers(machine, seen):
    for case in ("train", "infer"):
        folder = machine.scratch / f"buffers-{case}"
        folder.mkdir(exist_ok=True)
        machine.record(machine.python("torch", case), GAPSCOPE_CUPTI_DUMP=folder)
        seen[case] = sum(path.stat().st_size for path in folder.glob("*.cupti"))
        assert seen[case] > 0, "no buffer was saved"


@check
def counts_against_torch_profiler(machine, seen):
    theirs = seen["torch.profiler"] = machine.run(
        machine.python("torch", "train", "profiled")
    ).result
    [(count, ns)] = machine.record(machine.python("torch", "train")).rows(
        "SELECT count(*), total(kernel.duration_ns) FROM events AS kernel, events AS measured"
        " WHERE kernel.kind = 'kernel' AND measured.name = 'measured' AND kernel.start_ns"
        " BETWEEN measured.start_ns AND measured.start_ns + measured.duration_ns"
    )
    seen["gapscope"] = {"count": count, "ns": ns}
    assert count == theirs["count"] > 0
    assert abs(ns / theirs["ns"] - 1) < 0.15


@check
def memory_against_pytorchs_own_count(machine, seen):
    command = machine.python("torch", script="memory_case.py")
    run = machine.record([*command, "trains"])
    (ours,) = (each for each in run.report["memory"] if each["device"].startswith(machine.device))
    seen |= {"max_memory_allocated": run.result, "gapscope": ours}
    assert ours["peak_bytes"] == run.result
    assert ours["reserved_bytes"] >= ours["peak_bytes"] and ours["growth"] == []
    assert sum(each["bytes"] for each in ours["at_peak"] if each["line"]) > 0.9 * run.result
    assert {"parameters", "optimizer_state", "activations"} <= set(ours["by_use"])
    failure = seen["failure"] = machine.record([*command, "leaks"], codes=(1,)).report[
        "out_of_memory"
    ]
    assert failure["cause"] == "growth" and "kept.append" in failure["source"]


@check
def attach_to_a_loop_of_launches(machine, seen):
    trace = machine.scratch / "attach.db"
    for flags in ([], ["--gpu"]):
        attach = machine.gapscope, "attach", "-o", trace, "--duration", "2s", *flags
        times = machine.run(machine.python("torch", *attach, script="attach_case.py")).result
        recorded = Run(machine, trace, 0, "", "")
        seen[" ".join(["attach", *flags])] = {
            "seconds a step, before and after each": times,
            "kernels": recorded.kernels,
            "warnings": recorded.warnings,
        }
        assert recorded.rows("SELECT 1 FROM events WHERE name = 'aten::add' LIMIT 1")
        assert (recorded.kernels > 0) == (bool(flags) and machine.device == "cuda")
        assert min(times[1:]) < 1.1 * times[0], "the job stays slower"


@check
def overhead_on_plain_launches(machine, seen):
    for case in ("launches", "graphs"):
        command = [machine.cuda("cases.cu"), case, "1000"]
        alone_s = seen[f"{case}, alone (s)"] = median(machine.run(command).result for _ in range(3))
        for words in ("off", "", "no-lines", "no-syncs", "all-calls"):
            run = machine.record(command, GAPSCOPE_CUDA=words)
            seen[f"{case}, {words or 'default'}"] = run.result / alone_s - 1
            assert run.kernels == (0 if words == "off" else 100_100)


@check
def overhead_beside_torch_profiler(machine, seen):
    command = machine.python("torch", "launch_bound")
    rounds = []
    for _ in range(3):
        alone, ours = machine.run(command), machine.record(command, GAPSCOPE_CUDA="whole")
        rounds.append((alone.result, ours.result, machine.run([*command, "profiled"]).result))
    for column, name in enumerate(("alone (s)", "gapscope (s)", "torch.profiler (s)")):
        seen[name] = {case: sorted(each[column][case] for each in rounds) for case in alone.result}
    seen["profiler share"] = ours.report["ledger"]["profiler"] / ours.report["steady_ns"]
    assert ours.kernels >= 60_000, "the loop's kernels were not recorded"
    ratio = median(recorded["eager"] / theirs["eager"] for _, recorded, theirs in rounds)
    assert ratio <= 1, "a whole recording costs more than torch.profiler's"


def describe(run, seen):
    seen.update(recorded_s=run.result, steps=run.report["steps"], warnings=run.warnings)
    seen["shares"] = {
        name: ns / run.report["steady_ns"] for name, ns in run.report["ledger"].items()
    }


def explain(machine, command, seen):
    run = machine.record(command, GAPSCOPE_CUDA="whole")
    describe(run, seen)
    assert abs(run.report["steps"]["median_ns"] / 1e9 / run.result - 1) < 0.2, "the steps are wrong"
    return run


def check_cause(run, category, line=None):
    ledger, lines = run.report["ledger"], run.report["lines"]
    assert max(ledger, key=ledger.get) == category
    assert line in (None, max(lines, key=lambda each: each["ledger"][category])["line"])
    unplaced_ns = sum(each["total_ns"] for each in lines if each["line"] is None)
    assert unplaced_ns < 0.1 * run.report["steady_ns"], "much of the step has no line"


@check
def known_causes_in_pytorch(machine, seen):
    line = marked_lines("known_causes.py")
    expected = {
        "small_mlp": ("framework_overhead",),
        "large_transformer": ("compute", line["backward"]),
        "innocent_upload": ("compute", line["product"]),
        "large_upload": ("transfer", line["large upload"]),
        "slow_python": ("user_code", line["python"]),
    }
    runs = {}
    for case in expected:
        command = machine.python("torch", case, script="known_causes.py")
        runs[case] = explain(machine, command, seen.setdefault(case, {}))
        if case == "large_transformer":
            seen[case]["alone_s"] = machine.run(command).result
    for case, run in runs.items():
        check_cause(run, *expected[case])
    assert runs["innocent_upload"].report["waits"][0]["line"] == line["upload"]
    assert runs["innocent_upload"].rows("SELECT count(stream) FROM syncs")[0][0] > 100


@check
def known_causes_in_jax(machine, seen):
    runs = {
        case: explain(machine, machine.python("jax", case), seen.setdefault(case, {}))
        for case in ("innocent_read", "not_jitted")
    }
    check_cause(runs["innocent_read"], "compute", marked_lines("jax_cases.py")["jitted"])
    check_cause(runs["not_jitted"], "framework_overhead")


@check
def copy_matrix(machine, seen):
    run = machine.record([machine.cuda("cases.cu"), "copies"])
    seen.update(range_times_us(run))
    assert sum(way["count"] for way in run.report["totals"]["memcpy"].values()) == 48
    assert seen["4 B to pageable"] > 15_000 and seen["4 B from pinned, async"] < 5_000


@check
def allocations_behind_a_long_kernel(machine, seen):
    seen.update(range_times_us(machine.record([machine.cuda("cases.cu"), "allocations"])))
    assert len(seen) == 6


@check
def pytorch_idioms_behind_a_long_kernel(machine, seen):
    run = machine.record(machine.python("torch", "idioms"))
    seen.update(range_times_us(run))
    seen["waits"] = [(wait["name"], wait["line"]) for wait in run.report["waits"]]
    assert min(seen["cpu"], seen["item"]) > 10 * seen["to, pinned and non_blocking"]
    assert all(line for _, line in seen["waits"][:5]), "a wait has no line"


def describe_graphs(machine, command, seen):
    for words in ("", "whole-graphs"):
        seen[words or "by node"] = machine.record(command, GAPSCOPE_CUDA=words).rows(
            "SELECT count(*), count(DISTINCT correlation), count(DISTINCT attributes)"
            " FROM event_details WHERE kind = 'kernel' AND attributes LIKE '%\"graph\"%'"
        )[0]
    assert seen["by node"][0] > seen["whole-graphs"][0] == seen["by node"][1] > 0


@check
def graphs_in_pytorch(machine, seen):
    describe_graphs(machine, machine.python("torch", "launch_bound"), seen)


@check
def graphs_in_jax(machine, seen):
    describe_graphs(machine, machine.python("jax"), seen)


@check
def nested_driver_records(machine, seen):
    for words in ("", "all-calls"):
        run = machine.record([machine.cuda("cases.cu"), "launches", "10"], GAPSCOPE_CUDA=words)
        calls = seen[words or "default"] = dict(
            run.rows("SELECT name, count(*) FROM events WHERE kind = 'api' GROUP BY 1")
        )
        assert calls["cudaLaunchKernel"] == run.kernels == 1100


@check
def pytorchs_own_profiler(machine, seen):
    for when in ("before", "after"):
        run = machine.record(machine.python("torch", "own_profiler", when))
        seen[when] = {"theirs": run.result, "ours": run.kernels, "warnings": run.warnings}
        assert run.result["count"] > 0, "torch.profiler saw no kernel"
        assert any("own profiler" in warning for warning in run.warnings)


@check
def jaxs_own_profiler(machine, seen):
    for when in ("before", "after"):
        run = machine.record(machine.python("jax", when))
        complaints = [line for line in run.stderr.splitlines() if "cupti" in line.lower()]
        seen[when] = {"result": run.result, "ours": run.kernels, "log": complaints[:5]}
    assert seen["before"]["result"] == seen["after"]["result"]
    assert not any("error" in line for when in seen.values() for line in when["log"])


@check
def endings_with_work_pending(machine, seen):
    for how, code in ("return", 7), ("_exit", 7), ("sigterm", -15):
        run = machine.record([machine.cuda("cases.cu"), "end", how], [code], bare=True)
        seen[how] = {"kernels": run.kernels, "warnings": run.warnings}
        assert any("missing" in w for w in run.warnings) if code < 0 else run.kernels >= 100


@check
def endings_of_pytorch(machine, seen):
    for how, code in ("exception", 1), ("loader", 0):
        run = machine.record(machine.python("torch", "end", how), [code])
        seen[how] = {"kernels": run.kernels, "warnings": run.warnings}
        assert run.kernels > 0, "no kernel was recorded"


@check
def a_full_launch_queue(machine, seen):
    for loading in ("LAZY", "EAGER"):
        run = machine.record([machine.cuda("cases.cu"), "queue"], CUDA_MODULE_LOADING=loading)
        seen[loading] = {
            "queue_full": any(wait["queue_full"] for wait in run.report["waits"]),
            "loading": run.rows("SELECT name, duration_ns FROM events WHERE kind = 'compile'"),
            "ledger": run.report["ledger"],
        }
        assert run.kernels == 5002


@check
def threads_under_load(machine, seen):
    run = machine.record([machine.cuda("cases.cu"), "threads", str(machine.load_s)])
    launched = sorted(tuple(map(int, line.split())) for line in run.stdout.splitlines())
    recorded = run.rows("SELECT tid, count(*) FROM event_details WHERE role = 'launch' GROUP BY 1")
    # A step's range must enclose its calls, which are timed by another clock.
    [(worst_ns,)] = run.rows(
        "SELECT max(start_ns + duration_ns - step_end_ns) FROM (SELECT *,"
        " max(iif(name = 'step', start_ns + duration_ns, 0))"
        " OVER (PARTITION BY tid ORDER BY start_ns) AS step_end_ns FROM events"
        " WHERE name IN ('step', 'cudaStreamSynchronize')) WHERE name != 'step'"
    )
    seen.update(launches=recorded, past_its_range_ns=worst_ns, capture=run.report["capture"])
    assert recorded == launched and run.kernels == sum(count for _, count in launched)
    assert worst_ns < 10_000 and run.report["capture"]["dropped"] == 0


@check
def compiled_graphs_and_triton(machine, seen):
    command = machine.python("torch", "infer", "compiled")
    run = machine.record(command)
    seen["triton"] = run.rows(
        "SELECT call.name, call.line, count(*) FROM event_details AS work"
        " JOIN event_details AS call USING (correlation)"
        " WHERE work.kind = 'kernel' AND work.name LIKE 'triton%' AND call.kind = 'api'"
        " GROUP BY 1, 2"
    )
    assert seen["triton"], "no Triton kernel has a launch"
    assert {line for _, line, _ in seen["triton"]} == {marked_lines("torch_cases.py")["infer"]}
    describe_graphs(machine, command, seen)


def record_sac(machine, seen, workload, variants, *arguments):
    """The runs by variant, once they are seen to agree and to have their steps and phases."""
    runs = {}
    for variant in variants:
        framework = variant.split("-")[0]
        command = machine.workload(f"{workload}_{framework}.py", framework, "gymnasium", "pygame")
        command += ["--variant", variant, "--steps", str(SAC_STEPS), *map(str, arguments)]
        run = runs[variant] = machine.record(command, GAPSCOPE_FULL=1)
        seen[variant] = run.result["phases_ns"]

        expected = runs[variants[0]].result["values"]
        for value, wanted in zip(run.result["values"], expected, strict=True):
            assert abs(value - wanted) < 1e-3 * max(map(abs, expected)), f"{variant} disagrees"
        assert run.report["steps"]["source"] == "marks"
        assert SAC_STEPS - 10 <= run.report["steps"]["count"] <= SAC_STEPS
        ranges = {name for (name,) in run.rows("SELECT name FROM events WHERE kind = 'range'")}
        assert ranges >= set(run.result["phases_ns"]) >= {"stepping", "learning"}
        devices = [device["name"] or "" for device in run.report["totals"]["devices"].values()]
        assert any("CPU" not in name for name in devices) == (machine.device == "cuda")
    return runs


@check
def sac_pixels(machine, seen):
    runs = record_sac(machine, seen, "sac_pixels", ["torch-naive", "torch-tuned", "jax-jit"])
    if machine.device == "cuda":
        uploaded = {name: run.report["totals"]["memcpy"]["HtoD"] for name, run in runs.items()}
        seen["uploaded"] = uploaded
        assert uploaded["torch-naive"]["bytes"] > 3 * uploaded["torch-tuned"]["bytes"]


@check
def sac_ensemble(machine, seen):
    runs = record_sac(machine, seen, "sac_ensemble", ["torch-loop", "torch-gather", "jax-jit"])
    if machine.device == "cuda":
        kernels = seen["kernels"] = {name: run.kernels for name, run in runs.items()}
        assert kernels["torch-loop"] - kernels["torch-gather"] > 25 * SAC_STEPS


def trial_of(machine, seen, kind, remedy):
    seen.update(machine.try_fixes("try_case.py", machine.device, kind))
    return next(each for each in seen["trials"] if each["remedy"].startswith(remedy))


@check
def try_cuda_graphs(machine, seen):
    trial = trial_of(machine, seen, "launches", "CUDA graphs")
    assert trial["verdict"] in ("kept", "left_out") and trial["saving_low"] > 0, trial["reason"]


@check
def try_tf32(machine, seen):
    trial = trial_of(machine, seen, "products", "TF32")
    assert trial["verdict"] == "on_request" and trial["saving_low"] > 0, trial["reason"]
    assert trial["difference"] > 0
