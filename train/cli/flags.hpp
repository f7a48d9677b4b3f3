#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "lockstep/train/output/config.hpp"

namespace CLI {
class App;
}

namespace lockstep {

/// A program's command line. Each flag is bound to a variable, whose value until then is the default.
class Flags {
 public:
  /// The values that a number may take, both ends included.
  struct Range {
    double least = 0;
    double most = std::numeric_limits<double>::max();
  };

  Flags(const std::string& program, const std::string& description, const std::string& example);
  Flags(const Flags&) = delete;
  Flags& operator=(const Flags&) = delete;
  ~Flags();

  /// The heading in --help for the flags that follow.
  void group(std::string heading) { heading_ = std::move(heading); }
  /// A name without dashes is a positional argument.
  void text(const std::string& name, std::string& value, const std::string& help);
  /// Any number of positional arguments.
  void words(const std::string& name, std::vector<std::string>& values, const std::string& help);
  /// Text that `config` makes absolute.
  void path(const std::string& name, std::string& value, const std::string& help);
  /// Paths or patterns, with commas between them, for data::expand_files.
  void files(const std::string& name, std::string& value, const std::string& help);
  /// T is int64_t, uint64_t or double, or an optional int64_t or double.
  template <class T>
  void number(const std::string& name, T& value, Range range, const std::string& help);
  /// Whole numbers, like 0,3,10-12. `empty` is the word for a list without any.
  void list(const std::string& name, std::vector<std::int64_t>& values, Range range, const std::string& empty,
            const std::string& help);
  /// Words with commas between them. Unlike other flags, it adds up if it is given twice.
  void texts(const std::string& name, std::vector<std::string>& values, const std::string& type,
             const std::string& help);
  /// Likewise, of WORD=NUMBER.
  void factors(const std::string& name, std::vector<std::pair<std::string, double>>& values, const std::string& type,
               const std::string& help);
  /// One text for each time that it is given. Commas stay in the text.
  void repeated(const std::string& name, std::vector<std::string>& values, const std::string& type,
                const std::string& help);
  /// Takes no argument, and sets `value` to `to`.
  template <class T>
  void toggle(const std::string& name, T& value, T to, const std::string& help) {
    T off = value;
    if constexpr (std::is_same_v<T, bool>) off = !to;
    add_toggle(
        name, [&value, to, off](bool on) { value = on ? to : off; }, [&value, to] { return value == to; }, help);
    track(value);
  }
  /// `words` name the enumerators, or the numbers from zero, in order. Letter case is ignored.
  template <class Enum>
  void choice(const std::string& name, Enum& value, const std::vector<std::string>& words, const std::string& help) {
    const auto choose = [&value](std::size_t index) { value = static_cast<Enum>(index); };
    add_choice(
        name, words, [&value] { return static_cast<std::size_t>(value); }, choose, help);
    track(value);
  }
  /// For words that each set two variables, to the pair of values in the same place. Those start as one of the pairs.
  template <class A, class B>
  void choice(const std::string& name, A& first, B& second, const std::vector<std::string>& words,
              const std::vector<std::pair<A, B>>& values, const std::string& help) {
    add_choice(
        name, words,
        [&, values] { return std::find(values.begin(), values.end(), std::pair(first, second)) - values.begin(); },
        [&, values](std::size_t index) { std::tie(first, second) = values[index]; }, help);
    track(first);
    track(second);
  }
  /// Lets a flag, which it adds if there is none, name a file with this extension instead. `file` is then not empty.
  void or_file(const std::string& name, const std::string& extension, std::string& file, const std::string& help);
  /// If `other` has a value, `config` leaves `one` out.
  void exclude(const std::string& one, const std::string& other);
  /// Adds a flag that names a TOML file of settings. The command line overrides them.
  void config_file(const std::string& name, const std::string& help);
  /// Is asked for such a file, once the command line has been read and has named none. It may give an empty name.
  void default_config(std::function<std::string()> choose) { default_config_ = std::move(choose); }

  /// Throws for a bad flag. Returns the text to print instead of running, if --help or --version was given.
  std::optional<std::string> parse(int argc, char** argv);
  /// On the command line, or in the file of settings.
  bool given(const std::string& name) const;
  /// A flag's variable as text. Nothing if it has no value.
  std::optional<std::string> value(const std::string& name) const;
  /// Sets it from such text, as a file of settings would. The flag then counts as given.
  void set(const std::string& name, const std::string& text);
  /// Whether the program has this flag, and whether that takes one whole number.
  bool has(const std::string& name) const;
  bool is_whole(const std::string& name) const;
  /// Throws if a flag was given that excludes this one.
  void require_no_rival(const std::string& name) const;
  /// Returns a function that puts every variable back as it is now, and which flags count as given.
  std::function<void()> snapshot();
  /// Sets a flag's variable, unless the flag was given: for a default that depends on other flags.
  template <class T, class U>
  void unless_given(const std::string& name, T& variable, const U& value) const {
    if (!given(name)) variable = value;
  }
  /// The variables as they are now, as a file of settings, without the flags `omitted`.
  std::string config(const std::set<std::string>& omitted) const;
  /// The flags that were not given.
  std::set<std::string> defaulted() const;
  /// The library's messages name options in backticks, as in `val_fraction`. This puts the flag in place of each one
  /// that the program has a flag for.
  std::string with_flag_names(std::string message) const;

 private:
  /// How a flag's variable is set from text, and turned back into it. It shows nothing if it has no value.
  struct Binding {
    std::string name;
    std::function<void(const std::string&)> store;
    std::function<std::optional<std::string>()> show;
    Setting::Kind kind;
    bool in_file = false;
  };

  /// Includes a variable in snapshots.
  template <class T>
  void track(T& variable) {
    savers_.emplace_back([&variable] { return [&variable, saved = variable] { variable = saved; }; });
  }

  void add(Binding binding, const std::string& type, const std::string& help);
  void add_toggle(const std::string& name, const std::function<void(bool)>& set, const std::function<bool()>& is_set,
                  const std::string& help);
  void add_choice(const std::string& name, const std::vector<std::string>& words,
                  const std::function<std::size_t()>& chosen, const std::function<void(std::size_t)>& choose,
                  const std::string& help);
  void apply(const Setting& setting);
  size_t index_of(const std::string& name) const;

  std::unique_ptr<CLI::App> parser_;
  std::string heading_ = "Options";
  std::vector<Binding> bindings_;
  std::vector<std::function<std::function<void()>()>> savers_;
  std::vector<std::pair<std::string, std::string>> rivals_;
  std::string config_file_;
  std::function<std::string()> default_config_;
};

}  // namespace lockstep
