// The check of Adam. It looks at the two averages first, and then at the weights.
#pragma once

#include "numbers.h"

namespace checks {

inline void check_adam(void (*function)(Tensor, int, float, tiny::Weight&), float gradient_size) {
  const Shape shape{2, 1, 1, 3};
  const float rate = 0.1F;
  tiny::Weight right{shape, 2, random_floats(shape, 11), Floats(6), Floats(6)};
  for (int step = 1; step <= 4; ++step) {
    situation =
        text("step ", step, ", with gradients near ", gradient_size, " and rate ", rate, '.');
    Floats numbers = random_floats(shape, 11 + step, -gradient_size, gradient_size);
    Guarded gradient("gradient", shape, numbers);
    tiny::Weight got = right;
    const Floats before = right.values;
    function(gradient.tensor(), step, rate, got);
    gradient.require_unchanged();
    tiny::adam({shape, numbers.data()}, step, rate, right);

    const double first = 1 - std::pow(0.9, step), second = 1 - std::pow(0.999, step);
    const auto require = [&](Floats tiny::Weight::*field, const char* name, float unit,
                             const std::string& hint) {
      if ((got.*field).size() != before.size()) fail("you changed the size of weight.", name, '.');
      for (int i = 0; i < shape.size(); ++i)
        if (!close((got.*field)[i] / unit, (right.*field)[i] / unit))
          fail(hint, "\n  weight.", name, '[', i, "] differs: got ", (got.*field)[i], ", expected ",
               (right.*field)[i], '.');
    };
    require(&tiny::Weight::mean, "mean", gradient_size,
            "store 0.9 * mean + 0.1 * gradient in weight.mean, without the bias correction.");
    require(&tiny::Weight::square, "square", 0.01F * gradient_size * gradient_size,
            "store 0.999 * square + 0.001 * gradient^2 in weight.square, without the correction.");

    const auto moved = [&](double to_mean, double to_square, double inside, double outside) {
      Floats values = before;
      for (int i = 0; i < shape.size(); ++i)
        values[i] -= rate * right.mean[i] / to_mean /
                     (std::sqrt(right.square[i] / to_square + inside) + outside);
      return values;
    };
    const std::vector<Mistake> mistakes{
        {moved(1, 1, 0, 1e-8), "you left out the bias correction."},
        {moved(1, second, 0, 1e-8), "you left out the bias correction of the mean."},
        {moved(first, 1, 0, 1e-8), "you left out the bias correction of the square."},
        {moved(0.1, 0.001, 0, 1e-8), "the bias correction depends on the step: 1 - beta^step."},
        {moved(-first, second, 0, 1e-8), "you went uphill. Subtract the update from the weight."},
        {moved(first, second, 1e-8, 0), "epsilon belongs outside the square root."},
        {moved(first, second, 0, 0), "you left out epsilon, which is 1e-8."}};
    require(&tiny::Weight::values, "values", 10,
            hint_for(got.values, mistakes,
                     "the formula is value -= rate * m / (sqrt(s) + 1e-8), where m and s are the "
                     "corrected averages."));
  }
}

inline void adam(void (*function)(Tensor, int, float, tiny::Weight&)) {
  check_adam(function, 1);
  check_adam(function, 1e-7F);
}

}  // namespace checks
