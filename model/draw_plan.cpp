#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "model/explain.h"
#include "runtime/plan/chain.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

constexpr int top = 64, row_height = 22;
constexpr int nodes_x = 130, labels_x = 142, arena_x = 600, arena_width = 340;

/// A value in the arena, from the step that writes it to the last that reads it.
struct Life {
  int first, last;
  std::size_t bytes;
};

int y_of(int step) { return top + step * row_height; }

}  // namespace

// The model language allows no character in a name that XML would need escaped.
std::string draw_plan(const Plan& plan, const Device& device) {
  const std::size_t arena_bytes = plan.region_bytes[static_cast<int>(Region::arena)];
  const double scale = 1.0 * arena_width / std::max<std::size_t>(arena_bytes, 1);
  std::string arcs, rows, blocks;
  const auto block = [&](std::size_t offset, Life life, const char* style) {
    blocks += fmt::format(
        R"(<rect class="{}" x="{:.1f}" y="{}" width="{:.1f}" height="{}"><title>{}</title></rect>)"
        "\n",
        style, arena_x + offset * scale, y_of(life.first) - 10, std::max(life.bytes * scale, 1.0),
        y_of(life.last) - y_of(life.first) + 20, format_bytes(life.bytes));
  };

  std::map<int, Life> lives;
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    const Step& step = plan.steps[i];
    for (const int id : step.inputs) {
      if (!lives.contains(id)) continue;
      const int from = lives[id].first;
      const int bow = nodes_x - std::min(165, 8 * (i - from - 1));
      arcs += fmt::format(R"(<path class="{0}" d="M{1} {2}C{3} {2} {3} {4} {1} {4}"/>)"
                          "\n",
                          name_of(plan.steps[from].phase), nodes_x, y_of(from), bow, y_of(i));
      lives[id].last = i;
    }
    for (std::size_t k = 0; k < step.outputs.size(); ++k)
      if (const int id = step.outputs[k]; plan.addresses[id].region == Region::arena) {
        const bool inner = step.chain && std::ranges::count(step.chain->inner_values, id) > 0;
        lives[id] = {i, i, inner ? 0 : device.bytes(step.problem.outputs[k])};
      }
    if (step.kernel.workspace_bytes > 0)
      block(step.workspace_offset, {i, step.together.end - 1, step.kernel.workspace_bytes},
            "workspace");
    rows += fmt::format(
        R"(<circle class="{}" cx="{}" cy="{}" r="5"/><text x="{}" y="{}"><tspan class="faint">{}</tspan> {} <tspan class="faint">{}</tspan></text>)"
        "\n",
        name_of(step.phase), nodes_x, y_of(i), labels_x, y_of(i) + 4, step.layer,
        name(step.problem), to_string(step.problem.outputs[0].dimensions()));
  }
  for (const auto& [id, life] : lives)
    if (life.bytes > 0)
      block(plan.addresses[id].offset, life, name_of(plan.steps[life.first].phase));

  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 960 {0}" width="960" font-family="sans-serif" font-size="13">
<style>.forward{{fill:#2b6cb0;stroke:#2b6cb0}}.backward{{fill:#c05621;stroke:#c05621}}.workspace{{fill:#718096;stroke:#718096}}
.faint{{fill:#718096}}path[class]{{fill:none}}rect[class]{{fill-opacity:.4}}tspan[class]{{stroke:none}}</style>
<rect width="100%" height="100%" fill="#fff"/>
<text x="{1}" y="22" font-weight="bold">Steps, and what they read</text>
<text x="{1}" y="40"><tspan class="forward">forward</tspan>, <tspan class="backward">backward (derived)</tspan></text>
<text x="{2}" y="22" font-weight="bold">The arena: {3}</text>
<text x="{2}" y="40">bytes across, time down; <tspan class="workspace">workspace</tspan></text>
{4}{5}{6}</svg>
)",
      y_of(static_cast<int>(plan.steps.size())), labels_x, arena_x, format_bytes(arena_bytes), arcs,
      rows, blocks);
}

}  // namespace convlet
