// The check of summarize, on passes that agree, that disagree, and that hold zeros.
#pragma once

#include "numbers.h"

namespace checks {

using Summarize = tiny::Uncertainty(const tiny::Passes&);

inline void check_summary(Summarize* function, const tiny::Passes& passes) {
  situation = "the passes are";
  for (const Floats& pass : passes)
    for (std::size_t c = 0; c < pass.size(); ++c)
      situation += text(c == 0 ? " {" : ", ", pass[c], c + 1 == pass.size() ? "}" : "");
  const tiny::Uncertainty got = function(passes), right = tiny::summarize(passes);
  const auto require = [&](const char* name, float value, float expected,
                           const std::vector<Mistake>& mistakes, const char* formula) {
    if (close(value, expected)) return;
    fail(std::isnan(value) ? "a result is NaN. log(0) is not finite, so count 0 * log(0) as 0."
                           : hint_for({value}, mistakes, formula),
         "\n  ", name, " differs: got ", value, ", expected ", expected, '.');
  };
  const float mean_entropy = right.entropy - right.mutual_information;
  require("prediction", got.prediction, right.prediction, {},
          "the prediction is the class with the largest mean probability. Average each of the "
          "passes[0].size() classes over all the passes, and do not count votes.");
  require("confidence", got.confidence, right.confidence,
          {{{right.confidence * passes.size()}, "you did not divide by the number of passes."}},
          "the confidence is the mean probability of the predicted class.");
  require("entropy", got.entropy, right.entropy,
          {{{mean_entropy}, "you took the mean of the entropies, not the entropy of the mean."},
           {{right.entropy / std::log(2.0F)}, "use the natural logarithm, not that of base 2."},
           {{-right.entropy}, "you left out the entropy's minus sign."}},
          "this is the entropy of the mean probabilities.");
  require("mutual_information", got.mutual_information, right.mutual_information,
          {{{-right.mutual_information}, "you subtracted the wrong way round."}},
          "the mutual information is the entropy of the mean minus the mean of the entropies.");
}

inline void summarize(Summarize* function) {
  check_summary(function, {{0.5F, 0.4F, 0.1F}, {0.5F, 0.4F, 0.1F}, {0.05F, 0.9F, 0.05F}});
  check_summary(function, {{0.1F, 0.2F, 0.3F, 0.4F}, {0.3F, 0.1F, 0.1F, 0.5F}});
  check_summary(function, {{0.2F, 0.8F}});
  check_summary(function, {{1, 0, 0}, {0, 0, 1}, {0, 0, 1}});
}

}  // namespace checks
