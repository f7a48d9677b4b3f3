#include "lockstep/train/cli/class_names.hpp"

#include "lockstep/data/datasets/labels.hpp"
#include "lockstep/data/files/file_list.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep {

ClassNames::ClassNames(App& app) : app_(app) {
  app.flags().texts("--class-names", given_, "LIST", "For the report and the predictions; otherwise the data's");
}

std::vector<std::string> ClassNames::choose(int64_t classes, std::vector<std::string> of_the_data) const {
  if (!given_.empty() && std::ssize(given_) != classes)
    fail("--class-names has {}, but there are {} classes", counted(std::ssize(given_), "name"), classes);
  std::vector<std::string> names = std::move(of_the_data);
  if (!given_.empty()) names = given_;
  app_.name_outputs("classes", names);
  return names;
}

std::vector<std::string> ClassNames::choose_from(int64_t classes, const std::string& files) const {
  std::vector<std::string> names;
  if (!files.empty()) names = data::read_class_names(data::expand_files(files)[0]);
  if (std::ssize(names) != classes) names.clear();  // They are of something else.
  return choose(classes, names);
}

}  // namespace lockstep
