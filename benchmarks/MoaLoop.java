import com.yahoo.labs.samoa.instances.Instance;
import java.util.ArrayList;
import moa.classifiers.Classifier;
import moa.core.Utils;
import moa.options.ClassOption;
import moa.streams.ArffFileStream;

/**
 * Times MOA's predict-and-learn loop alone, on rows that are already in memory.
 *
 * <p>Arguments: an ARFF file, a number of runs, and learners as MOA's command line spells them.
 * Prints a line per learner: the seconds of its fastest run, and its accuracy.
 */
public class MoaLoop {
  public static void main(String[] args) throws Exception {
    ArffFileStream stream = new ArffFileStream(args[0], -1);
    ArrayList<Instance> rows = new ArrayList<>();
    while (stream.hasMoreInstances()) rows.add(stream.nextInstance().getData());

    for (int spec = 2; spec < args.length; spec++) {
      double fastest = Double.POSITIVE_INFINITY;
      int correct = 0;
      for (int run = 0; run < Integer.parseInt(args[1]); run++) {
        Classifier model =
            (Classifier) ClassOption.cliStringToObject(args[spec], Classifier.class, null);
        model.prepareForUse();
        model.setModelContext(stream.getHeader());
        correct = 0;
        long start = System.nanoTime();
        for (Instance row : rows) {
          if (Utils.maxIndex(model.getVotesForInstance(row)) == (int) row.classValue()) correct++;
          model.trainOnInstance(row);
        }
        fastest = Math.min(fastest, (System.nanoTime() - start) / 1e9);
      }
      System.out.println(fastest + " " + (double) correct / rows.size());
    }
    System.exit(0);
  }
}
