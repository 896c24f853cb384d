// Training on crops, and predicting in tiles. tests/pytorch compares the numbers with PyTorch's.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/api/access.h"
#include "app/formats/image_file.h"
#include "app/tasks/segmentation/segmentation.h"
#include "convlet/convlet.h"
#include "model/receptive_field.h"
#include "runtime/graph/random.h"
#include "runtime/system/machine.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

namespace convlet::test {
namespace {

namespace fs = std::filesystem;

const std::string small_unet =
    "conv(4,3,padding=1) batchnorm relu(name=skip) maxpool(2) conv(4,3,padding=1) relu "
    "dropout2d(0.2) upsample(2,name=up) concat(up,skip) conv(classes,1)";

/// Dark noise with a bright square, which the mask marks with 255.
std::pair<Picture, Picture> scene(int height, int width, int side, int number) {
  RandomStream random(number, RandomStream::Purpose::augment, 0);
  const auto top = static_cast<int>(random.uniform() * (height - side));
  const auto left = static_cast<int>(random.uniform() * (width - side));
  Picture image = Picture::black({1, height, width}), mask = image;
  for (int i = 0; i < height * width; ++i) {
    const int y = i / width - top, x = i % width - left;
    mask.pixels[i] = y >= 0 && y < side && x >= 0 && x < side ? 255 : 0;
    image.pixels[i] = static_cast<std::uint8_t>(60 * random.uniform() + mask.pixels[i] * 0.7);
  }
  return {image, mask};
}

class Segmentation : public InFolder {
 protected:
  /// Each image has another size.
  static Dataset scans(int count = 12, int size = 20, int side = 8) {
    for (int i = 0; i < count; ++i) {
      const auto [image, mask] = scene(size + i, size + 2 * i + 1, side, i);
      write(fmt::format("scans/images/p{}_{}.png", i / 2, i), encode_png(image));
      write(fmt::format("scans/masks/p{}_{}.png", i / 2, i), encode_png(mask));
    }
    return Dataset::open("scans", {.shape = ImageShape{1, 16, 16}});
  }

  static Model trained(const Dataset& data, TrainOptions options = {}) {
    Model model = Model::create(small_unet, data);
    options.epochs = 12;
    options.learning_rate = 0.05;
    options.device.name = "cpu";
    train(model, data, options);
    return model;
  }

  static std::vector<LabelledImages> crops_of(const Dataset& data, const TrainPlan& plan) {
    const Model model = Model::create(small_unet, data);
    const Selection all = Selection::all(data.impl()[Split::train]);
    const auto cropper = make_cropper(state_of(model), all, plan);
    std::vector<LabelledImages> epochs;
    epochs.reserve(20);
    for (int epoch = 1; epoch <= 20; ++epoch)
      epochs.push_back(cropper->for_training(all, epoch, 0, all.size(), nullptr));
    return epochs;
  }
};

TEST_F(Segmentation, AnImageAndItsMaskAreAugmentedAlike) {
  const TrainPlan plan{.augmentation = {.shift = 3, .crop = 0.5, .flip = true, .rotate = 180}};
  double square = 0, ignored = 0, wrong = 0;
  for (const LabelledImages& crops : crops_of(scans(), plan))
    for (int i = 0; i < crops.images.count(); ++i)
      for (auto pixel = 0U; const std::uint8_t label : crops.masks[i].pixels) {
        const int level = crops.images[i][pixel++];
        square += label == 1 ? 1 : 0;
        ignored += label == ignored_pixel ? 1 : 0;
        // Interpolation blends an edge, but the nearest pixel has at least a quarter of the weight.
        wrong += (label == 1 && level < 44) || (label == 0 && level > 194) ? 1 : 0;
      }
  EXPECT_GT(square, 5000);
  EXPECT_GT(ignored, 100) << "a turned crop reaches past the image";
  EXPECT_EQ(wrong, 0);
}

TEST_F(Segmentation, AThirdOfTheCropsAreOverARareClass) {
  double with_square = 0, all = 0;
  for (const LabelledImages& crops : crops_of(scans(12, 150, 2), {}))
    for (int i = 0; i < crops.images.count(); ++i, ++all)
      with_square += crops.values_of(i)[1] > 0 ? 1 : 0;
  EXPECT_NEAR(with_square / all, 0.34, 0.1);
}

TEST_F(Segmentation, TheValidationCropsHaveARareClass) {
  const Dataset data = scans(12, 150, 2);
  const Model model = Model::create(small_unet, data);
  const Selection all = Selection::all(data.impl()[Split::train]);
  const TrainPlan plan;
  const LabelledImages crops = make_cropper(state_of(model), all, plan)->for_validation(all);
  int with_square = 0;
  for (int i = 0; i < crops.images.count(); ++i) with_square += crops.values_of(i)[1] > 0 ? 1 : 0;
  EXPECT_GE(3 * with_square, crops.images.count());
}

TEST_F(Segmentation, MasksAreSavedAtEachImagesSizeWithTheTrainingValues) {
  const Model model = trained(scans());
  const auto [image, truth] = scene(37, 5 * 11, 9, 99);
  write("new/a/cell.png", encode_png(image));
  write("new/b/cell.png", encode_png(scene(3, 1, 0, 0).first));
  PredictOptions options{.mc_samples = 5, .device = {.name = "cpu"}, .save_masks = "out"};
  const Prediction first = model.predict_files({"new"}, options).predictions.at(0);

  const Picture saved = decode_image("out/cell.png").picture;
  ASSERT_EQ(saved.shape, truth.shape);
  EXPECT_LT(std::inner_product(saved.pixels.begin(), saved.pixels.end(), truth.pixels.begin(), 0,
                               std::plus{}, std::not_equal_to{}),
            20);
  EXPECT_EQ(first.mask.areas.at(1).pixels, std::ranges::count(saved.pixels, 255));
  EXPECT_GT(first.mutual_information, 0);
  EXPECT_EQ(decode_image("out/cell.uncertainty.png").picture.shape, truth.shape);
  EXPECT_EQ(decode_image("out/cell-2.png").picture.shape, (ImageShape{1, 3, 1}));

  options.mc_samples = 0;
  model.predict_files({"new"}, options);
  EXPECT_FALSE(fs::exists("out/cell.uncertainty.png")) << "it was for the earlier mask";
  EXPECT_THAT(failure_of([&] { model.predict_files({"new/b"}, options); }),
              fails_with(ErrorKind::option, "cell.png"))
      << "it is the mask of another image";
  write("out/cell.png", encode_png(saved));
  EXPECT_THAT(failure_of([&] { model.predict_files({"new"}, options); }),
              fails_with(ErrorKind::option, "cell.png"))
      << "the user has saved it again";
}

TEST_F(Segmentation, SavedMasksReplaceNeitherTrueMasksNorImages) {
  const Model model = Model::create(small_unet, scans());
  const std::string mask = read("scans/masks/p0_0.png"), image = read("scans/images/p0_0.png");
  const auto save_in = [&](const char* folder, bool overwrite) {
    return failure_of([&] {
      model.predict_files({"scans/images"}, {.save_masks = folder, .overwrite = overwrite});
    });
  };
  EXPECT_THAT(save_in("scans/masks", false), fails_with(ErrorKind::option, "p0_0.png"));
  EXPECT_THAT(save_in("scans/images", true), fails_with(ErrorKind::option, "p0_0.png"));
  EXPECT_EQ(read("scans/masks/p0_0.png"), mask);
  EXPECT_EQ(read("scans/images/p0_0.png"), image);

  model.predict_files({"scans/images"}, {.mc_samples = 2, .save_masks = "scans/predicted"});
  EXPECT_EQ(Dataset::open("scans").size(Split::train), 12) << "predictions are not images";
}

TEST_F(Segmentation, TheSavedMaskOfOneArrayDoesNotReplaceThatOfAnother) {
  Predictor predictor(Model::create(small_unet, scans(2)), {.save_masks = "out"});
  const auto save = [&](int number) {
    const Picture image = scene(16, 16, 5, number).first;
    predictor.predict({image.pixels.data(), PixelType::uint8, 1, image.shape});
  };
  save(1);
  save(1);
  EXPECT_THAT(failure_of([&] { save(2); }), fails_with(ErrorKind::option, "images_0.png"));
}

TEST_F(Segmentation, NormalizationIsMeasuredOnWholeImages) {
  const Model model = Model::create(small_unet, scans(4, 300, 1), {.normalize = true});
  EXPECT_NEAR(255 * state_of(model).normalization.deviation.at(0), 60 / std::sqrt(12), 0.5);
}

TEST_F(Segmentation, ARareForegroundStartsAsRare) {
  const Dataset data = scans(4, 100, 5);
  const PredictResult untrained = Model::create("conv(classes,1)", data).predict(data);
  EXPECT_GT(untrained.predictions.at(0).confidence, 0.99);
}

TEST_F(Segmentation, FineTuningKeepsKnownClassesAndTakesNewOnes) {
  scans(4);
  const auto classes_after = [](const std::string& flags) {
    return convlet_run("train scans --epochs 1 --json " + flags)
        .json()
        .at("classes")
        .get<std::vector<std::string>>();
  };
  EXPECT_THAT(classes_after("--class-names dark,bright -o first"),
              testing::ElementsAre("dark", "bright"));
  EXPECT_THAT(classes_after("--weights first -o second"), testing::ElementsAre("dark", "bright"));
  Picture mask = decode_image("scans/masks/p0_0.png").picture;
  std::fill_n(mask.pixels.begin(), 100, 128);
  write("scans/masks/p0_0.png", encode_png(mask));
  EXPECT_THAT(classes_after("--weights first -o third"), testing::ElementsAre("0", "128", "255"));
}

TEST_F(Segmentation, TheRecipeDoesNotMirrorClassesThatKeepToTheirSides) {
  scans(4);
  const auto recipe = [] { return convlet_run("train scans --epochs 1 --overwrite").err; };
  EXPECT_THAT(recipe(), mentions("--model unet ", "--augment flip"));
  for (const auto& file : fs::directory_iterator("scans/masks")) {
    Picture mask = decode_image(file.path().string()).picture;
    for (int at = 0; std::uint8_t & value : mask.pixels)
      value = 2 * (at++ % mask.shape.width) < mask.shape.width ? 0 : 255;
    write(file.path(), encode_png(mask));
  }
  EXPECT_THAT(recipe(), mentions("--augment none"));
}

TEST_F(Segmentation, TilesLeaveNoSeams) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizers' own memory counts as the process's";
#endif
  const Picture image = scene(611, 703, 300, 1).first;
  const ImageView view{image.pixels.data(), PixelType::uint8, 1, image.shape};
  for (const std::string& text :
       {small_unet,
        std::string("conv(4,4,stride=2,padding=1) tanh(name=skip) conv(4,3,stride=2,padding=same) "
                    "conv(4,3,dilation=3,padding=3) dropout2d(0.3) conv_transpose(4,2,name=up) "
                    "add(up,skip) conv(classes,5,padding=2) upsample(2,mode=bilinear)")}) {
    const Model model = Model::create(text, {1, 16, 16}, {"a", "b", "c"},
                                      {.objective = ObjectiveKind::segmentation});
    const auto predict = [&](std::optional<std::size_t> room) {
      PredictOptions options{
          .mc_samples = 2, .device = {.name = "cpu"}, .keep_probabilities = true};
      int polls = 0;  // one for each pass over each tile, and a few for reading
      options.should_stop = [&] { return ++polls < 0; };
      if (room) options.device.memory_limit = resident_bytes() + *room;
      PredictedMask mask = Predictor(model, options).predict(view).predictions.at(0).mask;
      return std::pair(std::move(mask), polls);
    };
    const auto [tiled, tiled_polls] = predict(22 << 20);
    const auto [whole, whole_polls] = predict({});
    EXPECT_GE(tiled_polls, whole_polls + 4) << "there are too few tiles for " << text;
    ASSERT_EQ(tiled.probabilities.size(), whole.probabilities.size());
    float largest_gap = 0;
    for (std::size_t i = 0; i < whole.probabilities.size(); ++i)
      largest_gap =
          std::max(largest_gap, std::abs(tiled.probabilities[i] - whole.probabilities[i]));
    EXPECT_LT(largest_gap, 1e-5F) << text;
    EXPECT_NEAR(tiled.areas[0].standard_deviation, whole.areas[0].standard_deviation, 3);
  }
}

TEST(ReceptiveFields, CountWhatATileNeedsBeyondItsEdge) {
  const auto field_of = [](const std::string& text) {
    return receptive_field(
        {.text = {text, "model"}, .image = {1, 16, 16, 1}, .outputs = 2, .per_pixel = true});
  };
  const ReceptiveField plain = field_of("conv(3,5x3,padding=same) conv(classes,3,padding=1)");
  EXPECT_EQ(std::tuple(plain.y.stride, plain.y.margin, plain.x.margin), std::tuple(1, 3, 2));
  const ReceptiveField pooled =
      field_of("maxpool(4) conv(classes,3,padding=1) upsample(4,mode=bilinear)");
  EXPECT_EQ(std::tuple(pooled.x.stride, pooled.x.margin, pooled.is_local), std::tuple(4, 8, true));
  EXPECT_FALSE(
      field_of("conv(classes,1,name=x) global_avgpool(name=mean) multiply(x,mean)").is_local);
}

TEST_F(Segmentation, AResumedRunEndsWithTheSameWeights) {
  const Dataset data = scans();
  TrainOptions options;
  options.augmentation = {.flip = true, .rotate = 20};
  const Model whole = trained(data, options);

  options.checkpoint.path = "checkpoint";
  options.should_stop = [steps = 0]() mutable { return ++steps > 13; };
  const Model stopped = trained(data, options);
  EXPECT_NE(state_of(stopped).values.parameters, state_of(whole).values.parameters);
  options.should_stop = {};
  options.checkpoint.resume = true;
  EXPECT_EQ(state_of(trained(data, options)).values.parameters, state_of(whole).values.parameters);
}

TEST_F(Segmentation, TheCommandsWorkOnGroupsFoldsAndEnsembles) {
  scans();
  const auto run = [](const std::string& command) {
    const Outcome outcome = convlet_run(command + " --device cpu --json");
    EXPECT_EQ(outcome.status, 0) << command << "\n" << outcome.err;
    return outcome.json();
  };
  const std::string train =
      "train scans --group-pattern '(p.)_' --epochs 30 --lr 0.05 --model '" + small_unet + "' ";
  EXPECT_EQ(run(train + "--folds 2 -o folded").at("folds").at("mean_iou").at("values").size(), 2);
  EXPECT_GT(run(train + "--members 2 --validation-split 0.34 -o m").at("validation").at("mean_iou"),
            0.8);
  const auto evaluated = run("evaluate m scans --mc-samples 3 --report report.html");
  EXPECT_EQ(evaluated.at("images"), 4);
  EXPECT_EQ(evaluated.at("groups"), 2);
  EXPECT_THAT(read("report.html"), mentions("The worst masks", "<b>uncertainty</b>"));

  run("explain unet --objective segmentation --input-shape 1x16x16");
  run("bench unet scans --seconds 0.01 --batch-size 2 --mc-samples 2");
  EXPECT_EQ(convlet_run("gradcheck m").status, 0);

  const auto all =
      run("predict m scans --mc-samples 3 --sort mutual_information").at("predictions");
  ASSERT_EQ(all.size(), 12);
  EXPECT_GT(all.front().at("mutual_information"), all.back().at("mutual_information"));
  EXPECT_EQ(run("predict m scans --mc-samples 3 --select 1").at("predictions").at(0), all.at(0));
}

TEST_F(Segmentation, CommandsThatDoNotApplySaySo) {
  Model::create(small_unet, scans()).save("m");
  for (const std::string command :
       {"heatmap m scans/images", "audit scans", "evaluate m scans --shift",
        "predict m scans --unknown", "predict m scans --report r.html",
        "predict m scans --save-samples s.npy", "predict m scans --save-features f.npy",
        "calibrate m scans --max-error 0.1", "calibrate m scans --coverage 0.8",
        "train scans --label-smoothing 0.1"}) {
    const Outcome outcome = convlet_run(command);
    EXPECT_NE(outcome.status, 0) << command;
    EXPECT_THAT(outcome.err, mentions("does not apply")) << command;
  }
  EXPECT_THAT(convlet_run("predict m scans --sort-into sorted").err, mentions("segmentation"));
  Model::create("flatten dense", {1, 8, 8}, {"a", "b"}).save("classifier");
  EXPECT_THAT(convlet_run("predict classifier scans/images --save-masks out").err,
              mentions("predicts no masks"));
}

}  // namespace
}  // namespace convlet::test
