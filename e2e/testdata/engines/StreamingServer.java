import java.io.*;
import java.net.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;
import org.apache.log4j.*;

/**
 * Runs Hadoop Streaming jobs one after another, since a JVM for each would take most of the tests' time.
 * It prints its port, and ends with its stdin. The script "mapred" beside it is the client.
 */
public class StreamingServer {
  public static void main(String[] unused) throws Exception {
    ConsoleAppender log = new ConsoleAppender(new SimpleLayout(), "System.err");
    log.setFollow(true);
    log.activateOptions();
    Logger.getRootLogger().addAppender(log);
    Logger.getRootLogger().setLevel(Level.WARN);
    Logger.getLogger("org.apache.hadoop.mapreduce.Job").setLevel(Level.INFO); // the counters

    ServerSocket server = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"));
    System.out.println(server.getLocalPort());
    new Thread(() -> {
      try {
        System.in.read();
      } catch (IOException gone) {
      }
      System.exit(0);
    }).start();
    while (true) {
      try (Socket client = server.accept()) {
        PrintStream reply = new PrintStream(client.getOutputStream(), true);
        System.setErr(reply);
        InputStream request = client.getInputStream();
        String[] args = new String[Integer.parseInt(word(request))];
        for (int i = 0; i < args.length; i++) args[i] = word(request);
        int status = run(args);
        reply.println("\nexit " + status);
      }
    }
  }

  static String word(InputStream in) throws IOException {
    ByteArrayOutputStream word = new ByteArrayOutputStream();
    for (int b; (b = in.read()) > 0; ) word.write(b);
    return word.toString(StandardCharsets.UTF_8);
  }

  static int run(String[] args) throws Exception {
    Configuration settings = new Configuration();
    settings.set("hadoop.tmp.dir", Path.of("tmp").toAbsolutePath().toString());
    settings.set("mapreduce.jobtracker.staging.root.dir", "${hadoop.tmp.dir}/staging");
    settings.setInt("mapreduce.client.progressmonitor.pollinterval", 20);
    settings.setInt("mapreduce.client.completion.pollinterval", 20);
    settings.setInt("mapreduce.task.io.sort.mb", 4);
    settings.setInt("mapreduce.local.reduce.tasks.maximum", 2);
    StreamJob job = new StreamJob() {
      @Override
      public int submitAndMonitorJob() throws IOException {
        try (OutputStream file = new FileOutputStream("job.xml")) {
          jobConf_.writeXml(file);
        }
        return super.submitAndMonitorJob();
      }
    };
    int status = 1;
    try {
      status = ToolRunner.run(settings, job, args);
    } catch (Exception e) {
      e.printStackTrace();
    }
    // The local runner links shipped files into this folder, and unlinks them some time after the job's end.
    for (boolean linked = true; linked; Thread.sleep(10)) {
      try (Stream<Path> files = Files.list(Path.of("."))) {
        linked = files.anyMatch(Files::isSymbolicLink);
      }
    }
    return status;
  }
}
