# The options, the timed loop and the line of results, as in timing.py.

using Libdl

const FIRST_STEPS = 5
const SHORTEST_BLOCK_NS = 1_000_000
const FEWEST_BLOCKS = 3

function fail(message)
    println(stderr, message)
    exit(2)
end

"The options by name. `defaults` are the numbers that the workload takes beside the common ones."
function parse_options(variant, defaults...)
    options = Dict{String,Real}("--seconds" => 2.0, "--steps" => 0, defaults...)
    isodd(length(ARGS)) && fail("$(ARGS[end]) lacks its value.")
    for (name, text) in zip(ARGS[1:2:end], ARGS[2:2:end])
        if name == "--variant" || name == "--device"
            allowed = name == "--variant" ? variant : "cpu"
            text == allowed || fail("$name can only be $allowed here.")
        else
            haskey(options, name) || fail("There is no option $name.")
            number = tryparse(typeof(options[name]), text)
            number !== nothing && 0 < number < Inf || fail("$name needs a number above 0.")
            options[name] = number
        end
    end
    options
end

"The `mark_step` of `CollectorApi` in trace/spool/collector_api.h, or null with no recording."
function find_step_mark()
    api = dlsym(dlopen(""), :gapscope_collector_api; throw_error=false)
    api === nothing ? C_NULL : unsafe_load(Ptr{Ptr{Cvoid}}(api), 4)
end

mark_step(mark) = mark == C_NULL || ccall(mark, Cvoid, ())

process_cpu_ns() = 1000 * ccall(:clock, Clong, ())

function mean_step_ns(step, count, mark)
    began_ns = time_ns()
    for _ in 1:count
        step()
        mark_step(mark)
    end
    (time_ns() - began_ns) / count
end

"Runs the first steps for the values that they return, times the later ones, and prints the results."
function measure(step, options)
    values, first_ns = Float64[], Float64[]
    for _ in 1:FIRST_STEPS
        began_ns = time_ns()
        push!(values, Base.invokelatest(step))  # so that compiling it falls into this time
        push!(first_ns, time_ns() - began_ns)
    end
    block = ceil(Int, SHORTEST_BLOCK_NS / minimum(first_ns))
    steps::Int, deadline_ns = options["--steps"], time_ns() + 1e9 * Float64(options["--seconds"])
    mark = find_step_mark()
    step_ns = Float64[]
    began_cpu_ns = process_cpu_ns()
    mark_step(mark)
    done = 0
    while steps > 0 ? done < steps : time_ns() < deadline_ns || length(step_ns) < FEWEST_BLOCKS
        count = steps > 0 ? min(block, steps - done) : block
        push!(step_ns, mean_step_ns(step, count, mark))
        done += count
    end
    cpu_ns = round((process_cpu_ns() - began_cpu_ns) / done; digits=1)
    median_ns = sort(step_ns)[(end+1)÷2]
    compile_ns = max(0, round(Int, sum(first_ns) - FIRST_STEPS * median_ns))
    println("""{"step_ns": $(round.(step_ns; digits=1)), "cpu_ns": $cpu_ns, """,
        """"compile_ns": $compile_ns, "values": $values, "versions": {"julia": "$VERSION"}}""")
end
