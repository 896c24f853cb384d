// convlet._core, on which the Python classes are built. It only converts arguments and results.
#include "app/system/output_lock.h"
#include "python/bindings/call.h"
#include "python/bindings/data.h"
#include "python/bindings/keywords.h"
#include "python/bindings/memory.h"
#include "python/bindings/results.h"
#include "runtime/system/escape.h"
#include "runtime/system/file.h"
#include "runtime/system/machine.h"

namespace convlet::python {
namespace {

const char* exception_name(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::input: return "InputError";
    case ErrorKind::option: return "OptionError";
    case ErrorKind::io: return "FileError";
    case ErrorKind::memory: return "OutOfMemoryError";
    case ErrorKind::device: return "DeviceError";
    case ErrorKind::diverged: return "DivergedError";
    case ErrorKind::interrupted:
    case ErrorKind::internal: break;
  }
  return "Error";
}

void raise_in_python(const Error& error) {
  const nb::object type = nb::module_::import_("convlet.errors").attr(exception_name(error.kind()));
  const nb::object raised = type(to_str(error.what()));
  if (!error.option().empty())
    raised.attr("option") = to_str(spell_as_keyword(error.option(), "")).attr("rstrip")("=");
  PyErr_SetObject(type.ptr(), raised.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    raise_in_python(error);
  } catch (const std::bad_alloc&) {
    raise_in_python(
        {ErrorKind::memory, "out of memory; use a smaller batch_size, model or data set"});
  }
}

nb::object diagnose_machine(nb::handle given) {
  Keywords keywords(given);
  DoctorOptions options{device_options(keywords)};
  keywords.take("self_test", options.self_test);
  keywords.take("report", options.report);
  keywords.finish();
  return to_python(record_of(Call(nb::none()).result_of([&] { return diagnose(options); })));
}

OutputKind kind_of(nb::handle name) { return output_kind_named(from_str(name)); }

/// Fails before long work if the output cannot be written, or would replace an input or a file of
/// another kind.
void check_output(nb::handle path, nb::handle kind, nb::handle inputs, bool overwrite) {
  check_not_an_input(from_str(path), inputs_of(inputs).paths);
  check_writable(from_str(path));
  if (!overwrite) check_may_replace(from_str(path), kind_of(kind));
}

void bind(nb::module_& module) {
  set_option_spelling(spell_as_keyword);
  nb::register_exception_translator(translate);
  nb::set_leak_warnings(false);  // a notebook or a traceback may hold objects until the very end
  module.attr("version") = CONVLET_VERSION;
  module.attr("option_groups") = option_groups();
  bind_data(module);
  bind_model(module);
  bind_inference(module);
  bind_training(module);
  module.def("diagnose", diagnose_machine);
  module.def("check_output", check_output);
  module.def("record_output", [](nb::handle path, nb::handle kind) {
    record_output(from_str(path), kind_of(kind));
  });
  module.def("write_output", [](nb::handle path, nb::handle kind, const nb::bytes& content) {
    write_output(from_str(path), kind_of(kind), {content.c_str(), content.size()});
  });
  module.def("usable_memory", [] { return usable_memory(); });
  module.def("shell_word", [](nb::handle text) { return to_str(shell_word(from_str(text))); });
  module.def("is_group_header", [](nb::handle name) { return is_group_header(from_str(name)); });
  module.def("find_group_column", [](const nb::dict& given) -> nb::object {
    std::map<std::string, std::vector<std::string>> columns;
    for (const auto [name, values] : given) convert(values, columns[from_str(name)]);
    const std::optional<std::string> found = find_group_column(columns);
    return found ? nb::object(to_str(*found)) : nb::none();
  });
  module.def("pseudonyms", [](nb::handle given) {
    std::vector<std::string> groups;
    convert(given, groups);
    return to_list(pseudonyms(std::move(groups)));
  });
}

}  // namespace
}  // namespace convlet::python

NB_MODULE(_core, module) {
  convlet::python::bind(module);
}  // NOLINT(performance-unnecessary-value-param)
