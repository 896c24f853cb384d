#include <cmath>

#include "app/api/access.h"
#include "app/samples/drawing.h"
#include "app/samples/glyphs.h"
#include "convlet/convlet.h"
#include "runtime/graph/random.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

using Colour = std::array<int, 3>;

struct Pen {
  int canvas;
  double size, x, y, width;
  Colour ink, paper;
  double shade = 0;  // how much darker the paper gets from left to right
  bool ruled = false;
  bool shadow = false;  // with a hard edge, across the glyph
  int window = 0;       // the width of a dark frame
};

/// A seven: a bar, and a slanting stroke.
Picture draw_seven(const Pen& pen) {
  const auto distance = [](double x, double y, double x0, double y0, double x1, double y1) {
    const double along = std::clamp(
        ((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / std::pow(std::hypot(x1 - x0, y1 - y0), 2),
        0.0, 1.0);
    return std::hypot(x - std::lerp(x0, x1, along), y - std::lerp(y0, y1, along));
  };
  RandomStream grain(1, RandomStream::Purpose::augment, 0);
  Picture picture{{3, pen.canvas, pen.canvas * 5 / 4}, {}};
  for (int row = 0; row < picture.shape.height; ++row)
    for (int column = 0; column < picture.shape.width; ++column) {
      const double x = (column - pen.x) / pen.size;
      const double y = (row - pen.y) / pen.size;
      const double away =
          pen.size * std::min(distance(x, y, 0, 0, 0.7, 0), distance(x, y, 0.7, 0, 0.25, 1));
      const double ink = std::max(std::clamp(pen.width / 2 + 0.5 - away, 0.0, 1.0),
                                  pen.ruled && row % 30 == 0 ? 0.5 : 0);
      double light = 1 - pen.shade * (1.0 * column / picture.shape.width + grain.uniform() / 10);
      if (pen.shadow && x + y / 4 > 0.5) light /= 2;
      if (std::min({row, column, pen.canvas - 1 - row, picture.shape.width - 1 - column}) <
          pen.window)
        light = 0.15;
      for (int c = 0; c < 3; ++c)
        picture.pixels.push_back(
            static_cast<std::uint8_t>(light * std::lerp(pen.paper[c], pen.ink[c], ink)));
    }
  return picture;
}

class Drawings : public InFolder {
 protected:
  const Dataset digits = Dataset::open("digits");
  const Model model = Model::create("mlp", digits);
  const GlyphFrame frame = model.data_options().glyphs.value_or(GlyphFrame{});
  const Pen plain{100, 60, 30, 20, 7, {0, 0, 0}, {255, 255, 255}};
};

TEST_F(Drawings, TheFrameIsMeasuredOnTheImagesAndSaved) {
  EXPECT_EQ(frame.size, 20);
  EXPECT_TRUE(frame.by_mass);
  EXPECT_NEAR(frame.x, 14.5, 0.2);
  model.save("m");
  EXPECT_EQ(Model::load("m").data_options().glyphs.value_or(GlyphFrame{}).stroke, frame.stroke);
  write_stripes("d", "train", 70);
  EXPECT_FALSE(Model::create("mlp", Dataset::open("d")).data_options().glyphs);
}

TEST_F(Drawings, SizePlaceStrokeInkAndPaperMakeLittleDifference) {
  const auto centred = [&](const Pen& pen) {
    return centre_drawing(draw_seven(pen), frame, model.shape()).value_or(Picture{});
  };
  const Picture expected = centred(plain);
  ASSERT_TRUE(is_in_frame(expected, frame));
  for (const Pen& pen :
       {Pen{200, 40, 190, 15, 1, {0, 0, 0}, {255, 255, 255}},
        Pen{120, 100, 20, 10, 3, {255, 255, 255}, {0, 0, 0}},
        Pen{100, 60, 30, 20, 4, {255, 255, 0}, {255, 255, 255}},
        Pen{150, 80, 50, 40, 3, {40, 50, 120}, {200, 190, 170}, 0.5},
        Pen{150, 80, 50, 40, 4, {20, 20, 20}, {240, 240, 240}, 0, true},
        Pen{150, 80, 50, 40, 4, {20, 20, 20}, {240, 240, 240}, 0, false, true},
        Pen{150, 70, 60, 40, 4, {20, 20, 20}, {240, 240, 240}, 0, false, false, 20}}) {
    const Picture found = centred(pen);
    ASSERT_EQ(found.shape, expected.shape);
    double shared = 0, either = 0;
    for (std::size_t i = 0; i < found.pixels.size(); ++i) {
      shared += std::min(found.pixels[i], expected.pixels[i]);
      either += std::max(found.pixels[i], expected.pixels[i]);
    }
    EXPECT_GT(shared / either, 0.55)
        << "on a canvas of " << pen.canvas << " with a pen of " << pen.width;
  }
}

TEST_F(Drawings, BlankAndTinyPicturesHaveNoGlyph) {
  for (const ImageShape shape : {ImageShape{1, 1, 1}, {3, 2, 900}, {1, 70, 70}})
    EXPECT_FALSE(centre_drawing(Picture::black(shape), frame, model.shape()));
}

TEST_F(Drawings, OnlyWhatIsUnlikeTheTrainingImagesIsChangedAndThatIsSaid) {
  write("drawn.png", encode_png(draw_seven(plain)));
  write("digit.png", encode_png(displayable(digits.impl()[Split::test].images, 0)));
  std::string warnings;
  const auto predict = [&](const std::string& file, bool centre) {
    PredictOptions options{.on_warning = [&](const std::string& line) { warnings += line; }};
    options.centre_drawings = centre;
    return model.predict_files({file}, options).predictions.at(0).probabilities;
  };
  EXPECT_EQ(predict("digit.png", true), predict("digit.png", false));
  EXPECT_EQ(warnings, "");
  const std::vector<float> centred = predict("drawn.png", true);
  EXPECT_THAT(warnings, mentions("1 drawing was cut out", "centre_drawings"));
  EXPECT_NE(centred, predict("drawn.png", false));
}

}  // namespace
}  // namespace convlet::test
