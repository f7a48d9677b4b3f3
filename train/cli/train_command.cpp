#include "lockstep/kernels/error.hpp"
#include "lockstep/train/cli/array_data.hpp"
#include "lockstep/train/cli/class_names.hpp"
#include "lockstep/train/cli/commands.hpp"
#include "lockstep/train/cli/genome_data.hpp"
#include "lockstep/train/cli/imported.hpp"

namespace lockstep {

int train_command(int argc, char** argv) {
  App app("lockstep train",
          "Trains a PyTorch model, from the archive that torch.export writes, on HDF5 or .npy arrays, or on a genome.",
          "mpirun -np 4 lockstep train --model model.pt2 --data data.h5 --out runs/a");
  std::vector<std::string> losses, metrics;
  bool masks_nan = false;
  Flags& flags = app.flags();
  flags.group("Model");
  app.accept_archives();
  flags.texts("--loss", losses, "NAME[:WEIGHT],...",
              "For each output, in place of the archive's: mse, l1, huber, cross-entropy, bce, poisson, multinomial, "
              "poisson-multinomial or dice");
  flags.texts("--metrics", metrics, "LIST", "Of accuracy, auroc, auprc, pearson, r2, dice and iou; or none");
  flags.toggle("--mask-nan-targets", masks_nan, true, "A NaN in a target masks that value, and not its sample");
  ArrayData data(app);
  ClassNames class_names(app);
  GenomeData genome(app);
  flags.default_config([&] {
    const bool has_data = data.is_given() || flags.given("--genome");
    return app.options().resume && !has_data ? RunFolder::config_of(app.options().out).string() : "";
  });

  return app.run(argc, argv, [&] {
    if (!app.archive().is_chosen()) fail("give --model, the .pt2 file that lockstep.export or torch.export.save wrote");
    const bool has_genome = genome.is_given();
    if (!has_genome && !data.is_given()) fail("give --data, an HDF5 file or a folder of .npy files; or else --genome");
    const std::unique_ptr<importer::Model> model = load_imported(app, /*with_its_loss=*/losses.empty());
    if (app.predicting()) return has_genome ? genome.predict(*model) : app.predict({*model, *data.open_inputs(*model)});

    Supervision supervision(*model, losses.empty() ? genome.usual_losses(*model) : losses, masks_nan);
    const ArrayData::Splits splits = has_genome ? ArrayData::Splits() : data.open(*model, supervision);
    app.say("loss: " + supervision.describe());
    app.cache()->warn(supervision.doubts());
    app.options().identity["--loss"] = supervision.describe() + (masks_nan ? ", with masks" : "");
    if (has_genome) return genome.train(*model, supervision, metrics, data.val_fraction());
    Task task{
        .model = *model, .train = *splits.train, .validation = splits.validation.get(), .test = splits.test.get()};
    task.unaugmented = splits.unaugmented.get();
    const int64_t classes = supervision.classes();
    supervision.complete(task, metrics, class_names.choose_from(classes, classes > 0 ? data.files() : ""));
    app.train(task);
  });
}

}  // namespace lockstep
