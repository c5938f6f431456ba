# Fit a curve with a 1-128-128-LayerNorm-1 network and Adam, in Julia with no packages.
# Each point is a column, and the gradients are written out.

using LinearAlgebra

include("timing.jl")

const WIDTH = 128
const LEARNING_RATE = 1.0f-3

"SplitMix64, as in draws.py."
mutable struct Draws
    state::UInt64
end

function fraction!(draws)
    bits = draws.state += 0x9E3779B97F4A7C15
    bits = (bits ⊻ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ⊻ bits >> 27) * 0x94D049BB133111EB
    (bits ⊻ bits >> 31) >> 11 / 2^53
end

"Filled row by row."
function uniform!(draws, rows, columns, bound)
    permutedims([Float32(2bound * fraction!(draws) - bound) for _ in 1:columns, _ in 1:rows])
end

function layer!(draws, outputs, inputs)
    bound = 1 / sqrt(inputs)
    [uniform!(draws, outputs, inputs, bound), uniform!(draws, outputs, 1, bound)]
end

relu(value) = max(value, zero(value))
mean_of_features(values) = sum(values; dims=1) ./= WIDTH
sum_of_points(values) = sum(values; dims=2)

function loss_and_gradients(parameters, x, y)
    w1, b1, w2, b2, w3, b3, scale, shift = parameters
    first = relu.(w1 * x .+ b1)
    second = relu.(w2 * first .+ b2)
    centred = second .- mean_of_features(second)
    spread = inv.(sqrt.(mean_of_features(abs2.(centred)) .+ 1.0f-5))
    normal = centred .*= spread
    features = normal .* scale .+ shift
    miss = w3 * features .+ b3 .- y

    d_miss = miss .* (2.0f0 / length(y))
    d_features = w3' * d_miss
    d_normal = d_features .* scale
    along = mean_of_features(d_normal .* normal)
    d_second = (d_normal .- mean_of_features(d_normal) .- normal .* along) .* spread .* (second .> 0)
    d_first = (w2' * d_second) .* (first .> 0)
    gradients = [
        d_first * x', sum_of_points(d_first), d_second * first', sum_of_points(d_second),
        d_miss * features', sum_of_points(d_miss),
        sum_of_points(d_features .* normal), sum_of_points(d_features),
    ]
    sum(abs2, miss) / length(y), gradients
end

function main()
    options = parse_options("julia", "--batch" => 1024)
    BLAS.set_num_threads(1)
    x = uniform!(Draws(1), 1, Int(options["--batch"])::Int, 3)
    y = sin.(2 .* x) .+ 0.1f0 .* x .^ 2
    draws = Draws(2)
    parameters::Vector{Matrix{Float32}} = [
        layer!(draws, WIDTH, 1)..., layer!(draws, WIDTH, WIDTH)..., layer!(draws, 1, WIDTH)...,
        ones(Float32, WIDTH, 1), zeros(Float32, WIDTH, 1),
    ]
    means, squares, count = zero.(parameters), zero.(parameters), Ref(0)

    measure(options) do
        loss, gradients = loss_and_gradients(parameters, x, y)
        count[] += 1
        size = LEARNING_RATE / Float32(1 - 0.9^count[])
        correction = Float32(1 / (1 - 0.999^count[]))
        for (parameter, mean, square, gradient) in zip(parameters, means, squares, gradients)
            @. mean = 0.9f0 * mean + 0.1f0 * gradient
            @. square = 0.999f0 * square + 0.001f0 * gradient^2
            @. parameter -= size * mean / (sqrt(square * correction) + 1.0f-8)
        end
        loss
    end
end

main()
