#include "convlet/core.h"
#include "runtime/graph/random.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

core::Model model_of(const std::string& text, ImageShape shape = {1, 28, 28}) {
  return {text, shape, 10};
}

std::size_t parameters_in(const core::Model& model) {
  std::size_t count = 0;
  for (const auto& [name, tensor] : model.weights())
    if (name.find(".running_") == std::string::npos) count += tensor.values().size();
  return count;
}

using Language = InFolder;

TEST_F(Language, BuiltInsHaveTheirKnownSizes) {
  EXPECT_EQ(parameters_in(model_of("mlp")), 669'706);
  EXPECT_EQ(parameters_in(model_of("lenet")), 431'080);
  EXPECT_EQ(parameters_in(model_of("bayes-lenet")), 431'080);
  EXPECT_EQ(parameters_in(model_of("Small_CNN")), 34'826);
  EXPECT_EQ(parameters_in(model_of("quick-cnn")), 20'202);
  EXPECT_EQ(parameters_in(model_of("wide-cnn")), 1'199'882);
  EXPECT_EQ(parameters_in(model_of("vgg-bn", {3, 32, 32})), 288'746);
}

TEST_F(Language, WritesEveryDefaultOutAndReadsThatBack) {
  const std::string full =
      model_of("conv(4,3x5,name=stem) leaky_relu residual(relu) maxpool(2) flatten dense").text();
  EXPECT_EQ(
      full,
      "conv(4,3x5,stride=1,padding=0,dilation=1,groups=1,bias=true,name=stem) leaky_relu(0.01) "
      "residual(relu) maxpool(2,stride=2,padding=0) flatten dense(10,bias=true)");
  EXPECT_EQ(model_of(full).text(), full);
}

TEST_F(Language, TheHeadBeginsWhereNoBranchLeadsPast) {
  const auto backbone = [](const char* text) { return ModelText(text, "model").backbone_size(); };
  EXPECT_EQ(backbone("conv(2,1,name=x) global_avgpool sigmoid(name=g) multiply(x,g) flatten dense"),
            4);
  EXPECT_EQ(
      backbone(
          "conv(2,1,name=x) global_avgpool(name=g) multiply(x,g) global_maxpool flatten dense"),
      3);
  EXPECT_EQ(backbone("conv(2,1,name=x) global_avgpool(name=a) global_maxpool(from=x,name=m) "
                     "concat(a,m) flatten dense"),
            4);
}

TEST_F(Language, NamesTensorsAsSequentialDoes) {
  const core::Model model = model_of(
      "relu relu relu residual(conv(4,3,stride=2,padding=1,bias=false) batchnorm "
      "conv(4,1,bias=false,name=block.conv), shortcut=conv(4,1,stride=2)) flatten "
      "dense(bias=false)");
  std::vector<std::string> names;
  for (const auto& [name, tensor] : model.weights()) names.push_back(name);
  EXPECT_THAT(names, testing::UnorderedElementsAre(
                         "3.body.0.weight", "3.body.1.weight", "3.body.1.bias",
                         "3.body.1.running_mean", "3.body.1.running_var", "block.conv.weight",
                         "3.shortcut.0.weight", "3.shortcut.0.bias", "5.weight"));
}

TEST_F(Language, ReadsTextAsPeopleTypeAndSaveIt) {
  const std::string clean = model_of("conv(4,3,bias=false,name=a) relu flatten dense").text();
  write("my model.txt",
        "\xEF\xBB\xBF# r\xC3\xA9seau\r\nConv( 4, 3,\r\n\tBias = False, name=\"a\", ) # "
        "first\r\n\r\nReLU(),\xC2\xA0"
        "flatten;\rdense");
  EXPECT_EQ(model_of("my model.txt").text(), clean);
  EXPECT_EQ(model_of("conv(size=3,filters=4,bias=false,name=a), relu, flatten, dense()").text(),
            clean);
}

TEST_F(Language, PointsAtAnErrorWithACaret) {
  write("net.txt", "# two layers\nconv(8,3) relu\n  maxpool(2, strid=2)\nflatten dense\n");
  EXPECT_EQ(error_of([] { model_of("net.txt"); }),
            "net.txt:3:14: maxpool: it has no argument 'strid'; write maxpool(size, stride=size, "
            "padding=0)\n"
            "    maxpool(2, strid=2)\n"
            "               ^");
}

TEST_F(Language, NamesTheCauseOfEachMistake) {
  write("utf16.txt", std::string("\xFF\xFEr\0e\0l\0u\0", 10));
  std::string deep;
  for (int i = 0; i < 5000; ++i) deep += "residual(";
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"Conv2d(8,3) flatten dense", "did you mean conv?"},
      {"flatten dense softmax", "the loss applies it"},
      {"lennet", "the built-in models are mlp"},
      {"nets/absent.txt", no_such_file},
      {"utf16.txt", "UTF-8"},
      {"# nothing", "no layers"},
      {"conv(8,3 flatten dense", "never closed"},
      {"conv(8,3)) flatten dense", "not ')'"},
      {"conv(8 3) flatten dense", "size is missing"},
      {"conv(1,8,3) flatten dense", "one value too many"},
      {"conv(8,3,size=3) flatten dense", "size is given twice"},
      {"conv(0,3) flatten dense", "filters must be a whole number"},
      {"conv(8,3x) flatten dense", "size must be"},
      {"conv(8,3,padding=valid) flatten dense", "or same"},
      {"conv(8,3,bias=1) flatten dense", "true or false"},
      {"conv(8,3,groups=2) flatten dense", "groups must divide"},
      {"conv(8,29) flatten dense", "does not fit the 1x28x28 image"},
      {"maxpool(2,padding=2) flatten dense", "at most half"},
      {"dropout(1) flatten dense", "below 1"},
      {"dropout(nan) flatten dense", "must be a number"},
      {"dropout(0,5) flatten dense", "one value too many"},
      {"conv(8,3) dense", "put flatten before it"},
      {"flatten maxpool(2) dense", "move it before flatten"},
      {"flatten dense(7)", "there are 10 classes"},
      {"residual(conv(1,3)) flatten dense", "1x26x26 but its shortcut 1x28x28"},
      {"residual(relu, tanh) flatten dense", "not commas"},
      {"flatten dense(5,name=a) dense(name=a)", "has the name 'a'"},
      {"flatten dense(16000000) dense", "more than"},
      {"conv(9999,1) conv(1,4096,padding=4096) flatten dense", "more than 1073741823 weights"},
      {deep, "nest more than"},
      {"relu(from=a) flatten dense", "no earlier layer has the name 'a'"},
      {"relu(name=a) tanh(name=a) relu(from=a) flatten dense", "2 earlier layers have the name"},
      {"conv(2,3) relu(from=input) flatten dense", "nothing reads this layer's result"},
      {"relu(name=a) add(a) flatten dense", "at least two"},
      {"relu(name=a) add(a input) flatten dense", "commas go between inputs"},
      {"relu(name=a) add(a,input,from=a) flatten dense", "without from="},
      {"conv(2,3,name=a) add(a,input) flatten dense",
       "add: it needs inputs of one shape, but gets 2x26x26 and 1x28x28"},
      {"conv(2,1,name=a) multiply(a,input) flatten dense", "2x1x1 or a flat 2"},
      {"flatten(name=a) concat(a,input) flatten dense", "gets 784 and 1x28x28"},
      {"conv(8,3,padding=1x2x3) flatten dense", "or four for top, bottom, left and right"},
      {"conv(8,1x2x3x4) flatten dense", "size must be"},
      {"maxpool(2,padding=2x0x0x0) flatten dense", "at most half"},
      {"batchnorm(eps=0) flatten dense", "eps must be above 0"},
      {"batchnorm(momentum=2) flatten dense", "from 0 to 1"},
  };
  for (const auto& mistake : mistakes)
    EXPECT_THAT(error_of([&] { model_of(mistake.first); }), mentions(mistake.second))
        << mistake.first.substr(0, 80);
}

TEST_F(Language, MangledTextGivesAModelOrAnError) {
  const std::string text =
      "conv(4,3x3,padding=same) residual(batchnorm relu,shortcut=avgpool(1)) maxpool(2) flatten "
      "dropout(0.5) dense";
  const std::string alphabet = "(),=x#09 .-\n\"a";
  RandomStream random(8, RandomStream::Purpose::weights, 0);
  const auto below = [&](std::size_t limit) {
    return static_cast<std::size_t>(random.uniform() * static_cast<double>(limit));
  };
  int refused = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string mangled = text;
    const std::size_t place = below(text.size());
    const std::size_t length = below(3);
    mangled.replace(place, length, 1, alphabet[below(alphabet.size())]);
    refused += error_of([&] { model_of(mangled, {1, 6, 6}); }) != "no error" ? 1 : 0;
  }
  EXPECT_GT(refused, 1500);
  EXPECT_LT(refused, 2000);
}

}  // namespace
}  // namespace convlet::test
