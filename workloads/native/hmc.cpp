// The sampler of programs/hmc_sampler.py, with the Gaussian's gradient written out.
#include <Eigen/Core>
#include <cmath>

#include "workloads/native/draws.h"
#include "workloads/native/floors.h"

namespace gapscope::workloads::floors {
namespace {

constexpr float kMean = 1;
constexpr double kCorrelation = 0.8;
constexpr double kStepSize = 0.2;
constexpr int kLeapfrogSteps = 10;

/// `Size` is 1 for the scalar Gaussian, whose vectors then compile to plain floats.
template <int Size>
class Hmc final : public Workload {
 public:
  Hmc(Eigen::Index dimensions, size_t draws) : position_(dimensions), draws_(draws) {
    // The inverse of (1 - c) I + c, by Sherman and Morrison. It is used as any dense matrix is.
    const double shared = kCorrelation / (1 + (static_cast<double>(dimensions - 1) * kCorrelation));
    precision_.setConstant(dimensions, dimensions,
                           static_cast<float>(-shared / (1 - kCorrelation)));
    precision_.diagonal().setConstant(static_cast<float>((1 - shared) / (1 - kCorrelation)));

    Draws momenta(1);
    Draws step_sizes(2);
    Draws allowances(3);
    for (Draw& draw : draws_) {
      draw.momentum.resize(dimensions);
      for (float& momentum : draw.momentum) momentum = momenta.normal();
      draw.step_size = step_sizes.uniform(0.5 * kStepSize, 1.5 * kStepSize);
      draw.allowance = -std::log(allowances.uniform());
    }
    Draws start(4);
    for (float& coordinate : position_) coordinate = start.uniform(-0.8, 0.8);
  }

  void step() override {
    const Draw& draw = draws_[next_draw_];
    if (++next_draw_ == draws_.size()) next_draw_ = 0;

    proposal_ = position_;
    momentum_ = draw.momentum;
    find_gradient();
    const float start_energy = energy();
    for (int leap = 0; leap < kLeapfrogSteps; ++leap) {
      momentum_ += 0.5F * draw.step_size * gradient_;
      proposal_ += draw.step_size * momentum_;
      find_gradient();
      momentum_ += 0.5F * draw.step_size * gradient_;
    }
    if (energy() - start_energy < draw.allowance) position_ = proposal_;
  }

  std::vector<float> result() const override { return {position_.begin(), position_.end()}; }

 private:
  using Coordinates = Eigen::Matrix<float, Size, 1>;

  struct Draw {
    Coordinates momentum;
    float step_size = 0;
    /// The rise in energy up to which the proposal is accepted.
    float allowance = 0;
  };

  void find_gradient() {
    to_mean_ = kMean - proposal_.array();
    gradient_.noalias() = precision_ * to_mean_;
  }

  float energy() const { return 0.5F * (momentum_.squaredNorm() + to_mean_.dot(gradient_)); }

  Eigen::Matrix<float, Size, Size> precision_;
  Coordinates position_, proposal_, momentum_, to_mean_, gradient_;
  std::vector<Draw> draws_;
  size_t next_draw_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_hmc(std::ptrdiff_t dimensions, size_t draws) {
  if (dimensions == 1) return std::make_unique<Hmc<1>>(dimensions, draws);
  return std::make_unique<Hmc<Eigen::Dynamic>>(dimensions, draws);
}

}  // namespace gapscope::workloads::floors
