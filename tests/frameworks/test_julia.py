import json

import pytest

from other_frameworks import JULIA, assert_split_is_found, needs_julia
from product import BUILD, fewest_steps, share, top_line


def run(place, source, *arguments, switches=(), **options):
    interpreter = JULIA, "--startup-file=no", *switches
    return place.run(source, *arguments, interpreter=interpreter, name="program.jl", **options)


def line_with(place, text):
    return place.line_with(text, "program.jl")


KNOWN_SPLIT = """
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


def test_a_known_split_is_found(stored):
    output = run(stored, KNOWN_SPLIT).stdout
    report = stored.report()
    # The program times its collections as part of the products, which allocate.
    report["ledger"]["compute"] += report["ledger"]["gc"]
    assert_split_is_found(report, output)


@pytest.mark.slow
@needs_julia
def test_steps_lines_and_products_are_found(place):
    run(place, KNOWN_SPLIT)
    report = place.report()
    assert report["what_if"]["fully_compiled"] is None
    assert fewest_steps(60) <= report["steps"]["count"] <= 60
    assert top_line(report, "wait") == line_with(place, "sleep(")
    assert top_line(report, "user_code") == line_with(place, "sin(i)")
    assert top_line(report, "compute") == line_with(place, "a * a")
    hottest = max(report["lines"], key=lambda line: line["ledger"]["user_code"])
    assert (hottest["function"], hottest["file"]) == ("own_work", str(place.folder / "program.jl"))
    products = "SELECT DISTINCT shapes, line FROM event_details WHERE name = 'matmul'"
    assert place.rows(products) == [("[[640,640],[640,640]]", line_with(place, "a * a"))]


COMPILING = """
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
        gc_ns, pauses = after.total_time - before.total_time, after.pause - before.pause
        println([began_ns, whole_ns, compile_ns, gc_ns, pauses] .|> Int)
    end
    main()
"""


def collections_during(place, began_ns, whole_ns):
    [(count, duration_ns)] = place.rows(
        "SELECT count(*), sum(duration_ns) FROM events"
        f" WHERE kind = 'gc' AND start_ns BETWEEN {began_ns} AND {began_ns + whole_ns}"
    )
    return count, duration_ns


def test_collections_and_compiling_take_as_long_as_julia_says(stored):
    *during, compile_ns, gc_ns, _ = json.loads(run(stored, COMPILING).stdout)
    assert collections_during(stored, *during)[1] == pytest.approx(gc_ns, rel=0.2)
    report = stored.report()
    assert share(report, "compile", "gc") > 0.85
    found = share(report, "compile") / share(report, "compile", "gc")
    assert found == pytest.approx(compile_ns / (compile_ns + gc_ns), abs=0.15)


@pytest.mark.slow
@needs_julia
def test_collections_and_compiling_are_seen(place):
    *during, _, _, pauses = json.loads(run(place, COMPILING).stdout)
    assert 5 <= collections_during(place, *during)[0] <= pauses
    report = place.report()
    assert share(report, "compile", "gc") > 0.85 * (1 - share(report, "wait"))


@pytest.mark.slow
@needs_julia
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
    output = run(place, source, switches=["--threads=2"], code=3).stdout
    assert output == "true\nStackOverflowError\n"
    assert top_line(place.report(), "user_code") == line_with(place, "sin(i)")


@pytest.mark.slow
@needs_julia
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
