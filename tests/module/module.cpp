#include <convlet/convlet.h>

#include <cstdio>

extern "C" int module_main(int argc, char** argv) {
  if (argc > 2) {  // HOST MODULE --probe ...
    std::puts(convlet::probe({argv + 3, argv + argc}).c_str());
    return 0;
  }
  const auto data = convlet::Dataset::open("digits");
  auto model = convlet::Model::create("flatten dense", data);
  convlet::TrainOptions options{.epochs = 2};
  options.device.probe_command = {argv[0], argv[1]};
  const convlet::TrainResult result = convlet::train(model, data, options);
  const double accuracy = result.epochs.back().score;
  std::printf("accuracy %g on %s: %s\n", accuracy, result.device.name.c_str(),
              result.device.reason.c_str());

  // These are how the reason tells of a probe that did not start or did not answer.
  for (const char* fault : {"cannot be tried", "when tried"})
    if (result.device.reason.find(fault) != std::string::npos) return 1;
  return accuracy > 0.5 ? 0 : 1;
}
