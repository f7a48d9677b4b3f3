#include "lockstep/train/cli/flags.hpp"

#include <CLI/CLI.hpp>
#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>

#include <charconv>
#include <map>

#include "lockstep/data/files/file_list.hpp"
#include "lockstep/data/text/ranges.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

template <class T>
struct Plain {
  using Type = T;
};
template <class T>
struct Plain<std::optional<T>> : Plain<T> {};

/// CLI11's own conversion takes 010 for octal, and lets NaN through a range.
template <class T>
T parse_number(const std::string& name, const std::string& text, Flags::Range range) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const auto real = static_cast<double>(value);
  if (error == std::errc() && end == text.data() + text.size() && real >= range.least && real <= range.most)
    return value;
  fail("{} must be a {}number {}, not '{}'", name, std::is_integral_v<T> ? "whole " : "",
       range.most == Flags::Range().most ? fmt::format("of {} or more", range.least)
                                         : fmt::format("from {} to {}", range.least, range.most),
       text);
}

using Shown = std::optional<std::string>;

constexpr const char* kWholeType = "N";

/// TOML's integers end before the largest seeds do.
template <class T>
Shown show_number(std::optional<T> value) {
  if (!value) return std::nullopt;
  const bool too_large = std::is_unsigned_v<T> && static_cast<double>(*value) >= 0x1p63;
  return too_large ? fmt::format("\"{}\"", *value) : fmt::format("{}", *value);
}

std::vector<std::int64_t> parse_list(const std::string& name, const std::string& text, Flags::Range range) {
  constexpr std::int64_t kLongestList = 1 << 17;
  std::vector<std::int64_t> values;
  for (const auto [first, last] : data::parse_ranges(text, name, "a whole number")) {
    for (const std::int64_t end : {first, last}) parse_number<std::int64_t>(name, std::to_string(end), range);
    if (last - first >= kLongestList - std::ssize(values)) {
      fail("{} {:.80}: the list is too long; it can have {} numbers", name, text, kLongestList);
    }
    for (std::int64_t offset = 0; offset <= last - first; ++offset) values.push_back(first + offset);
  }
  return values;
}

std::vector<std::string> parse_texts(const std::string& text) {
  std::vector<std::string> words;
  if (!text.empty()) boost::split(words, text, [](char letter) { return letter == ','; });
  for (std::string& word : words) boost::trim(word);
  return words;
}

}  // namespace

Flags::Flags(const std::string& program, const std::string& description, const std::string& example)
    : parser_(std::make_unique<CLI::App>(description, program)) {
  parser_->set_version_flag("--version", program + " (Lockstep " LOCKSTEP_VERSION ")");
  parser_->footer("Example:\n  " + example);
  parser_->get_formatter()->column_width(36);
  parser_->option_defaults()->take_last();  // So that a script can override its own defaults.
}

Flags::~Flags() = default;

void Flags::text(const std::string& name, std::string& value, const std::string& help) {
  const auto show = [&value] { return value.empty() ? Shown() : value; };
  add({name, [&value](const std::string& text) { value = text; }, show, Setting::Kind::kText}, "TEXT", help);
  track(value);
}

void Flags::words(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  parser_->add_option(name, values, help)->type_name("TEXT")->take_all();
}

void Flags::path(const std::string& name, std::string& value, const std::string& help) {
  const auto show = [&value] { return value.empty() ? Shown() : std::filesystem::absolute(value).string(); };
  add({name, [&value](const std::string& text) { value = text; }, show, Setting::Kind::kText}, "PATH", help);
  track(value);
}

void Flags::files(const std::string& name, std::string& value, const std::string& help) {
  const auto show = [&value] { return value.empty() ? Shown() : data::absolute_files(value); };
  add({name, [&value](const std::string& text) { value = text; }, show, Setting::Kind::kText}, "FILES", help);
  track(value);
}

template <class T>
void Flags::number(const std::string& name, T& value, Range range, const std::string& help) {
  using Number = typename Plain<T>::Type;
  const auto store = [=, &value](const std::string& text) { value = parse_number<Number>(name, text, range); };
  const auto show = [&value] { return show_number<Number>(value); };
  add({name, store, show, Setting::Kind::kPlain}, std::is_integral_v<Number> ? kWholeType : "X", help);
  track(value);
}

template void Flags::number(const std::string&, std::int64_t&, Range, const std::string&);
template void Flags::number(const std::string&, std::uint64_t&, Range, const std::string&);
template void Flags::number(const std::string&, double&, Range, const std::string&);
template void Flags::number(const std::string&, std::optional<std::int64_t>&, Range, const std::string&);
template void Flags::number(const std::string&, std::optional<double>&, Range, const std::string&);

void Flags::list(const std::string& name, std::vector<std::int64_t>& values, Range range, const std::string& empty,
                 const std::string& help) {
  const auto store = [=, &values](const std::string& text) {
    values = text == empty || text.empty() ? std::vector<std::int64_t>() : parse_list(name, text, range);
  };
  const auto show = [&values] {
    std::string text;
    for (const std::int64_t value : values) text += (text.empty() ? "" : ",") + std::to_string(value);
    return text;
  };
  add({name, store, show, Setting::Kind::kList}, "LIST|" + empty, help);
  track(values);
}

void Flags::texts(const std::string& name, std::vector<std::string>& values, const std::string& type,
                  const std::string& help) {
  const auto show = [&values] { return values.empty() ? Shown() : boost::join(values, ","); };
  add({name, [&values](const std::string& text) { values = parse_texts(text); }, show, Setting::Kind::kText}, type,
      help);
  parser_->get_option(name)->multi_option_policy(CLI::MultiOptionPolicy::Join)->delimiter(',');
  track(values);
}

void Flags::factors(const std::string& name, std::vector<std::pair<std::string, double>>& values,
                    const std::string& type, const std::string& help) {
  const auto store = [=, &values](const std::string& text) {
    values.clear();
    for (const std::string& item : parse_texts(text)) {
      const size_t equals = item.rfind('=');
      if (equals == std::string::npos) fail("{} takes {}, not '{}'", name, type, item);
      values.emplace_back(item.substr(0, equals),
                          parse_number<double>("a factor of " + name, item.substr(equals + 1), {}));
    }
  };
  const auto show = [&values] {
    std::string text;
    for (const auto& [word, factor] : values) text += fmt::format("{}{}={}", text.empty() ? "" : ",", word, factor);
    return text.empty() ? Shown() : text;
  };
  add({name, store, show, Setting::Kind::kText}, type, help);
  parser_->get_option(name)->multi_option_policy(CLI::MultiOptionPolicy::Join)->delimiter(',');
  track(values);
}

void Flags::repeated(const std::string& name, std::vector<std::string>& values, const std::string& type,
                     const std::string& help) {
  const auto store = [&values](const std::string& text) {
    values.clear();
    if (!text.empty()) boost::split(values, text, [](char letter) { return letter == '\n'; });
  };
  const auto show = [&values] { return values.empty() ? Shown() : boost::join(values, "\n"); };
  add({name, store, show, Setting::Kind::kLines}, type, help);
  parser_->get_option(name)->multi_option_policy(CLI::MultiOptionPolicy::Join);
  track(values);
}

void Flags::add(Binding binding, const std::string& type, const std::string& help) {
  const auto store = [this, index = bindings_.size()](const std::string& text) { bindings_[index].store(text); };
  CLI::Option* option = parser_->add_option_function<std::string>(binding.name, store, help);
  option->type_name(type)->default_str(binding.show().value_or(""))->group(heading_);
  bindings_.push_back(std::move(binding));
}

void Flags::add_toggle(const std::string& name, const std::function<void(bool)>& set,
                       const std::function<bool()>& is_set, const std::string& help) {
  parser_
      ->add_flag_callback(
          name, [set] { set(true); }, help)
      ->group(heading_);
  const auto store = [=](const std::string& text) {
    if (text != "true" && text != "false") fail("{} must be true or false, not '{}'", name, text);
    set(text == "true");
  };
  bindings_.push_back({name, store, [=] { return is_set() ? "true" : Shown(); }, Setting::Kind::kPlain});
}

void Flags::add_choice(const std::string& name, const std::vector<std::string>& words,
                       const std::function<std::size_t()>& chosen, const std::function<void(std::size_t)>& choose,
                       const std::string& help) {
  std::string all;
  for (const std::string& word : words) all += (all.empty() ? "" : "|") + word;
  const auto store = [=](const std::string& text) {
    std::string lower = text;
    for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const auto found = std::find(words.begin(), words.end(), lower);
    if (found == words.end()) fail("{} must be one of {}, not '{}'", name, all, text);
    choose(found - words.begin());
  };
  add({name, store, [=] { return words[chosen()]; }, Setting::Kind::kText}, all, help);
}

void Flags::or_file(const std::string& name, const std::string& extension, std::string& file, const std::string& help) {
  if (!has(name)) return path(name, file, help);
  track(file);
  Binding& binding = bindings_[index_of(name)];
  binding.store = [=, &file, other = binding.store](const std::string& text) {
    file = text.ends_with(extension) ? text : "";
    if (file.empty()) other(text);
  };
  binding.show = [&file, other = binding.show] {
    return file.empty() ? other() : std::filesystem::absolute(file).string();
  };
  CLI::Option* option = parser_->get_option(name);
  option->type_name(option->get_type_name() + "|FILE" + extension);
}

void Flags::exclude(const std::string& one, const std::string& other) {
  parser_->get_option(one)->excludes(other);
  rivals_.emplace_back(one, other);
}

void Flags::config_file(const std::string& name, const std::string& help) {
  parser_->add_option(name, config_file_, help)->type_name("PATH")->group(heading_);
}

std::optional<std::string> Flags::parse(int argc, char** argv) {
  try {
    parser_->parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return parser_->help();
  } catch (const CLI::CallForVersion& version) {
    return std::string(version.what()) + "\n";
  } catch (const CLI::ParseError& error) {
    fail("{}; --help lists the flags", error.what());
  }
  if (config_file_.empty() && default_config_) config_file_ = default_config_();
  if (config_file_.empty()) return std::nullopt;
  for (const Setting& setting : read_config(config_file_)) {
    try {
      apply(setting);
    } catch (const Error& error) {
      fail("{}, line {}: {}", config_file_, setting.line, error.what());
    }
  }
  return std::nullopt;
}

void Flags::apply(const Setting& setting) {
  const std::string name = "--" + setting.name;
  index_of(name);
  if (parser_->count(name) > 0) return;
  for (const auto& [one, other] : rivals_) {
    if (name != one && name != other) continue;
    const std::string& rival = name == one ? other : one;
    if (parser_->count(rival) > 0) return;
    if (given(rival)) fail("{} excludes {}", name, rival);
  }
  set(name, setting.value);
}

size_t Flags::index_of(const std::string& name) const {
  const auto binding = std::ranges::find(bindings_, name, &Binding::name);
  if (binding == bindings_.end()) fail("there is no setting {}; --help lists the flags", name.substr(2));
  return binding - bindings_.begin();
}

Shown Flags::value(const std::string& name) const { return bindings_[index_of(name)].show(); }

void Flags::set(const std::string& name, const std::string& text) {
  Binding& binding = bindings_[index_of(name)];
  binding.store(text);
  binding.in_file = true;
}

bool Flags::given(const std::string& name) const {
  const auto is_in_file = [&](const Binding& each) { return each.name == name && each.in_file; };
  return parser_->count(name) > 0 || std::any_of(bindings_.begin(), bindings_.end(), is_in_file);
}

bool Flags::has(const std::string& name) const { return std::ranges::count(bindings_, name, &Binding::name) > 0; }

bool Flags::is_whole(const std::string& name) const { return parser_->get_option(name)->get_type_name() == kWholeType; }

void Flags::require_no_rival(const std::string& name) const {
  for (const auto& [one, other] : rivals_) {
    const std::string& rival = name == one ? other : one;
    if ((name == one || name == other) && given(rival)) fail("{} excludes {}", name, rival);
  }
}

std::function<void()> Flags::snapshot() {
  std::vector<std::function<void()>> steps;
  steps.reserve(savers_.size() + 1);
  for (const auto& save : savers_) steps.push_back(save());
  steps.emplace_back([this, saved = bindings_] { bindings_ = saved; });
  return [steps] {
    for (const auto& step : steps) step();
  };
}

std::set<std::string> Flags::defaulted() const {
  std::set<std::string> names;
  for (const Binding& binding : bindings_) {
    if (!given(binding.name)) names.insert(binding.name);
  }
  return names;
}

std::string Flags::with_flag_names(std::string message) const {
  static const std::map<std::string, std::string> kIrregular = {
      {"--cache-mb", "CacheOptions::bytes"}, {"--no-graph", "graph = false"}, {"--timeout", "timeout_seconds"}};
  for (const Binding& flag : bindings_) {
    if (!flag.name.starts_with("--")) continue;
    const std::string option = kIrregular.contains(flag.name) ? kIrregular.at(flag.name)
                                                              : boost::replace_all_copy(flag.name.substr(2), "-", "_");
    boost::replace_all(message, "`" + option + "`", flag.name);
  }
  return message;
}

std::string Flags::config(const std::set<std::string>& omitted) const {
  std::vector<Setting> settings;
  for (const Binding& binding : bindings_) {
    const Shown value = omitted.contains(binding.name) ? Shown() : binding.show();
    if (value) settings.push_back({binding.name.substr(2), *value, binding.kind});
  }
  for (const auto& pair : rivals_) {
    const auto is_other = [&](const Setting& each) { return "--" + each.name == pair.second; };
    if (std::none_of(settings.begin(), settings.end(), is_other)) continue;
    std::erase_if(settings, [&](const Setting& each) { return "--" + each.name == pair.first; });
  }
  return format_config(settings);
}

}  // namespace lockstep
