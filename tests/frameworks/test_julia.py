import json

import pytest

from other_frameworks import JULIA, assert_split_is_found, needs_julia
from product import BUILD, fewest_steps, top_line

pytestmark = needs_julia


def run(place, source, *arguments, flags=(), **options):
    program = place.write(source, "program.jl")
    command = [JULIA, "--startup-file=no", *flags, program, *arguments]
    return place.gapscope("run", "-o", place.trace, *command, **options)


def line_with(place, text):
    return place.line_with(text, "program.jl")


def test_a_known_split_is_found(place):
    source = """
        function own_work(count)
            total = 0.0
            for i in 1:count; total += sin(i); end
            total
        end
        function main()
            a = rand(Float32, 640, 640)
            product = similar(a)
            spent = zeros(3)
            for _ in 1:60
                t0 = time()
                sleep(0.006)
                t1 = time()
                a[1] = own_work(500_000) / 10
                t2 = time()
                product = a * a * a
                spent .+= (t1 - t0, t2 - t1, time() - t2)
            end
            spent
        end
        wait_s, own_s, compute_s = main()
        println("{\\"wait\\": $wait_s, \\"user_code\\": $own_s, \\"compute\\": $compute_s}")
        """
    output = run(place, source).stdout
    report = place.report()
    # The program times its collections as part of the products, which allocate.
    report["ledger"]["compute"] += report["ledger"]["gc"]
    assert_split_is_found(report, output)
    assert report["what_if"]["fully_compiled"] is None
    assert fewest_steps(60) <= report["steps"]["count"] <= 60
    assert top_line(report, "wait") == line_with(place, "sleep(")
    assert top_line(report, "user_code") == line_with(place, "sin(i)")
    assert top_line(report, "compute") == line_with(place, "a * a")
    hottest = max(report["lines"], key=lambda line: line["ledger"]["user_code"])
    assert (hottest["function"], hottest["file"]) == ("own_work", str(place.folder / "program.jl"))
    products = "SELECT DISTINCT shapes, line FROM event_details WHERE name = 'matmul'"
    assert place.rows(products) == [("[[640,640],[640,640]]", line_with(place, "a * a"))]


def test_collections_and_compiling_agree_with_julias_own_count(place):
    source = """
        function main()
            Base.cumulative_compile_timing(true)
            began_ns, before = time_ns(), Base.gc_num()
            for round in 1:25
                made = @eval x -> sum(tanh.(x) .* $round)
                Base.invokelatest(made, ones(3))
                round % 5 == 0 && GC.gc()
            end
            whole_ns, after = time_ns() - began_ns, Base.gc_num()
            compile_ns = Base.cumulative_compile_time_ns()[1]
            println([began_ns, whole_ns, compile_ns, after.total_time - before.total_time] .|> Int)
        end
        main()
        """
    began_ns, whole_ns, compile_ns, gc_ns = json.loads(run(place, source).stdout)
    during = f"BETWEEN {began_ns} AND {began_ns + whole_ns}"
    [(recorded_ns,)] = place.rows(
        f"SELECT sum(duration_ns) FROM events WHERE kind = 'gc' AND start_ns {during}"
    )
    assert recorded_ns == pytest.approx(gc_ns, rel=0.2)
    report = place.report()
    ledger = report["ledger"]
    assert ledger["compile"] + ledger["gc"] > 0.85 * report["steady_ns"]
    found = ledger["compile"] / (ledger["compile"] + ledger["gc"])
    assert found == pytest.approx(compile_ns / (compile_ns + gc_ns), abs=0.15)


def test_the_work_of_other_threads_is_charged_to_the_task_that_waits(place):
    source = """
        function work(count)
            total = 0.0
            for i in 1:count; total += sin(i); end
            total
        end
        println(sum(fetch, [Threads.@spawn work(30_000_000) for _ in 1:2]) isa Float64)
        overflow(depth) = overflow(depth + 1) + 1
        try overflow(0) catch error; println(typeof(error)) end
        exit(3)
        """
    output = run(place, source, flags=["--threads=2"], code=3).stdout
    assert output == "true\nStackOverflowError\n"
    assert top_line(place.report(), "user_code") == line_with(place, "sin(i)")


def test_a_launch_gets_its_line(place):
    """Against the stand-in driver, with the calls that CUDA.jl would make for the program."""
    source = """
        const DRIVER = ARGS[1]
        struct Dim3; x::UInt32; y::UInt32; z::UInt32; end
        @noinline launch(name) = ccall((:cudaLaunchKernel, DRIVER), Cint,
            (Ptr{UInt8}, Dim3, Dim3, Ptr{Cvoid}, Csize_t, Ptr{Cvoid}),
            name, Dim3(1, 1, 1), Dim3(1, 1, 1), C_NULL, 0, C_NULL)
        function main()
            name = Base.unsafe_convert(Ptr{UInt8}, :_Z4spinv)
            ccall((:__cudaRegisterFunction, DRIVER), Cvoid,
                (Ptr{Cvoid}, Ptr{UInt8}, Ptr{Cvoid}, Ptr{UInt8}), C_NULL, name, C_NULL, name)
            for _ in 1:20
                launch(name)
                ccall((:cudaStreamSynchronize, DRIVER), Cint, (Ptr{Cvoid},), C_NULL)
            end
        end
        main()
        """
    stand_ins = BUILD / "tests/cuda"
    cupti = {"GAPSCOPE_CUPTI": stand_ins / "cupti/libcupti.so.13"}
    run(place, source, stand_ins / "driver/libcuda.so.1", env=cupti)
    calls = "SELECT name, line, count(*) FROM events WHERE kind = 'api' GROUP BY 1, 2"
    assert place.rows(calls) == [
        ("cudaLaunchKernel", line_with(place, "@noinline"), 20),
        ("cudaStreamSynchronize", line_with(place, "cudaStreamSynchronize"), 20),
    ]
    report = place.report()
    assert report["totals"]["kernels"]["count"] == 20
    assert report["steps"]["source"] == "period"
