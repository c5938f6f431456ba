// The MLP of programs/mlp_problem.py, with its gradients and Adam written out.
#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "workloads/native/draws.h"
#include "workloads/native/floors.h"

namespace gapscope::workloads::floors {
namespace {

using Eigen::Index;

constexpr int kWidth = 128;
constexpr double kLearningRate = 1e-3;
/// Points go through in tiles whose activations stay in the cache.
constexpr Index kTilePoints = 256;

using Scalar = Eigen::Array<float, 1, 1>;
using Vector = Eigen::Array<float, kWidth, 1>;
using Matrix = Eigen::Array<float, kWidth, Eigen::Dynamic>;

template <typename Array>
struct Parameter {
  explicit Parameter(Index columns = 1)
      : value(Array::Zero(Array::RowsAtCompileTime, columns)),
        gradient(value),
        mean(value),
        square(value) {}

  void draw(Draws& draws, int inputs) {
    const double bound = 1 / std::sqrt(inputs);
    for (Index row = 0; row < value.rows(); ++row) {
      for (float& weight : value.row(row)) weight = draws.uniform(-bound, bound);
    }
  }

  void take_adam_step(float size, float correction) {
    mean = 0.9F * mean + 0.1F * gradient;
    square = 0.999F * square + 0.001F * gradient.square();
    value -= size * mean / ((square * correction).sqrt() + 1e-8F);
    gradient.setZero();
  }

  Array value, gradient, mean, square;
};

class Mlp final : public Workload {
 public:
  explicit Mlp(Index batch) : x_(batch) {
    Draws points(1);
    for (float& x : x_) x = points.uniform(-3, 3);
    y_ = (2 * x_).sin() + 0.1F * x_.square();

    Draws weights(2);
    first_weight_.draw(weights, 1);
    first_bias_.draw(weights, 1);
    second_weight_.draw(weights, kWidth);
    second_bias_.draw(weights, kWidth);
    last_weight_.draw(weights, kWidth);
    last_bias_.draw(weights, kWidth);
    scale_.value.setOnes();
  }

  void step() override {
    loss_ = 0;
    for (Index first = 0; first < x_.size(); first += kTilePoints) {
      add_gradients(first, std::min(kTilePoints, x_.size() - first));
    }
    ++steps_;
    const auto size = static_cast<float>(kLearningRate / (1 - std::pow(0.9, steps_)));
    const auto correction = static_cast<float>(1 / (1 - std::pow(0.999, steps_)));
    for (auto* vector :
         {&first_weight_, &first_bias_, &second_bias_, &scale_, &shift_, &last_weight_}) {
      vector->take_adam_step(size, correction);
    }
    second_weight_.take_adam_step(size, correction);
    last_bias_.take_adam_step(size, correction);
  }

  std::vector<float> result() const override { return {loss_}; }

 private:
  void add_gradients(Index first, Index count) {
    for (Index point = 0; point < count; ++point) {
      hidden_.col(point) = (first_weight_.value * x_[first + point] + first_bias_.value).max(0);
    }
    const auto hidden = hidden_.matrix().leftCols(count);
    auto second = second_.matrix().leftCols(count);
    second.noalias() = second_weight_.value.matrix() * hidden;

    for (Index point = 0; point < count; ++point) {
      second_.col(point) = gradient_through_head(second_.col(point), y_[first + point]);
    }

    second_weight_.gradient.matrix().noalias() += second * hidden.transpose();
    to_hidden_.matrix().leftCols(count).noalias() =
        second_weight_.value.matrix().transpose() * second;
    for (Index point = 0; point < count; ++point) {
      const Vector gradient = through_relu(to_hidden_.col(point), hidden_.col(point));
      first_weight_.gradient += gradient * x_[first + point];
      first_bias_.gradient += gradient;
    }
  }

  /// From one point's second product to its loss and back, which gives that product's gradient.
  Vector gradient_through_head(const Vector& product, float target) {
    const Vector hidden = (product + second_bias_.value).max(0);
    const Vector centred = hidden - hidden.mean();
    const float inverse_deviation = 1 / std::sqrt(centred.square().mean() + 1e-5F);
    const Vector normal = centred * inverse_deviation;
    const Vector features = normal * scale_.value + shift_.value;
    const float error = (features * last_weight_.value).sum() + last_bias_.value[0] - target;
    const auto points = static_cast<float>(x_.size());
    loss_ += error * error / points;

    const float to_prediction = 2 * error / points;
    last_weight_.gradient += to_prediction * features;
    last_bias_.gradient += to_prediction;
    const Vector to_features = to_prediction * last_weight_.value;
    scale_.gradient += to_features * normal;
    shift_.gradient += to_features;
    const Vector to_normal = to_features * scale_.value;
    const Vector to_centred = to_normal - to_normal.mean() - normal * (to_normal * normal).mean();
    Vector to_product = through_relu(inverse_deviation * to_centred, hidden);
    second_bias_.gradient += to_product;
    return to_product;
  }

  /// A plain loop, which the compiler vectorizes where Eigen's `select` would not be.
  static Vector through_relu(Vector gradient, const Vector& output) {
    for (int unit = 0; unit < kWidth; ++unit) {
      gradient[unit] *= static_cast<float>(output[unit] > 0);
    }
    return gradient;
  }

  Parameter<Vector> first_weight_, first_bias_, second_bias_, scale_, shift_, last_weight_;
  Parameter<Matrix> second_weight_{kWidth};
  Parameter<Scalar> last_bias_;
  Eigen::ArrayXf x_, y_;
  /// A column for each point of a tile. `second_` holds a product, and then its gradient.
  Matrix hidden_{kWidth, kTilePoints}, second_{kWidth, kTilePoints};
  Matrix to_hidden_{kWidth, kTilePoints};
  float loss_ = 0;
  int steps_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_mlp(std::ptrdiff_t batch) { return std::make_unique<Mlp>(batch); }

std::string eigen_version() {
  return std::to_string(EIGEN_WORLD_VERSION) + "." + std::to_string(EIGEN_MAJOR_VERSION) + "." +
         std::to_string(EIGEN_MINOR_VERSION) + ", " +
         std::to_string(EIGEN_MAX_STATIC_ALIGN_BYTES * 8) + "-bit vectors";
}

}  // namespace gapscope::workloads::floors
