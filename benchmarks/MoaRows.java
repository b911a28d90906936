import com.yahoo.labs.samoa.instances.Instance;
import moa.options.ClassOption;
import moa.options.OptionHandler;
import moa.streams.InstanceStream;

/**
 * Prints rows of one of MOA's generators as numbers, with the class last.
 *
 * <p>Arguments: a number of rows, and generators as MOA's command line spells them. A blank line
 * follows the rows of each.
 */
public class MoaRows {
  public static void main(String[] args) throws Exception {
    StringBuilder text = new StringBuilder();
    for (int spec = 1; spec < args.length; spec++) {
      Object stream = ClassOption.cliStringToObject(args[spec], InstanceStream.class, null);
      ((OptionHandler) stream).prepareForUse();
      for (int row = 0; row < Integer.parseInt(args[0]); row++) {
        Instance instance = ((InstanceStream) stream).nextInstance().getData();
        for (int j = 0; j < instance.numAttributes(); j++) {
          if (j != instance.classIndex()) text.append(instance.value(j)).append(' ');
        }
        text.append(instance.classValue()).append('\n');
      }
      text.append('\n');
    }
    System.out.print(text);
    System.exit(0);
  }
}
