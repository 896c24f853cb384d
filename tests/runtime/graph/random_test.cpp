#include <gmock/gmock.h>

#include "convlet/core/op.h"
#include "runtime/graph/random.h"

namespace convlet::test {
namespace {

TEST(Random, PhiloxGivesThePublishedAnswers) {
  EXPECT_THAT(philox(0, {0, 0, 0, 0}),
              testing::FieldsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT(philox(0x299f31d0a4093822, {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}),
              testing::FieldsAre(0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1));
}

TEST(Random, MasksDropTheirShareAndDifferWithEveryPartOfTheKey) {
  constexpr int size = 20'000;
  const op::Dropout op{.chance = 0.3};
  const DropoutMask mask(op, {}, 0);
  const auto share = [](const auto& condition) {
    int count = 0;
    for (int i = 0; i < size; ++i) count += condition(i) ? 1 : 0;
    return 1.0 * count / size;
  };
  EXPECT_NEAR(share([&](int i) { return mask.keeps(i); }), 0.7, 0.01);
  for (const DropoutMask& other : {DropoutMask(op, {.seed = 1}, 0), DropoutMask(op, {.step = 1}, 0),
                                   DropoutMask(op, {}, 1), DropoutMask(op::Dropout{0.3, 1}, {}, 0)})
    EXPECT_NEAR(share([&](int i) { return mask.keeps(i) && other.keeps(i); }), 0.49, 0.015);

  const op::Dropout shared{.chance = 0.3, .shared_mask = true};
  EXPECT_EQ(share([&](int i) {
              return DropoutMask(shared, {}, 0).keeps(i) == DropoutMask(shared, {}, 9).keeps(i);
            }),
            1);
}

}  // namespace
}  // namespace convlet::test
