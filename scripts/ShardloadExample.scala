import java.nio.charset.StandardCharsets.ISO_8859_1
import java.nio.file.Paths

import org.apache.hadoop.io.{LongWritable, Text}
import org.apache.hadoop.mapred.{FileInputFormat, JobConf, TextInputFormat}
import org.apache.spark.{Partitioner, SparkContext, SparkFiles}
import org.apache.spark.rdd.RDD

/** Loads rows into Redis from JVM Spark. Copy it into your job. See docs/spark.md.
  *
  *   spark-submit --class ShardloadExample example.jar bin /warehouse/recs 12 --redis node1:7000 --type zset
  */
object ShardloadExample {
  private val FileFlags = Set("--config", "--shards", "--password-file", "--tls-ca", "--tls-cert", "--tls-key")

  /** A routed line starts with a token of three characters, whose hash is its partition. */
  private class ByToken(val numPartitions: Int) extends Partitioner {
    def getPartition(line: Any): Int = line.toString.take(3).hashCode % numPartitions
  }

  /** Writes the rows and returns each reducer's receipt, as JSON. It throws unless all of them are there.
    *
    * Spark quotes a failed command, so give a password in --password-file, and not in --redis.
    */
  def load(rows: RDD[Array[Byte]], binDir: String, partitions: Int, flags: Seq[String]): Array[String] = {
    require(!flags.exists(_.matches(".*://[^/@]*:[^/@]+@.*")), "give the password in --password-file, not in a URL")
    def ship(path: String): String = {
      rows.context.addFile(path)
      Paths.get(path).getFileName.toString
    }
    val shipped = ("" +: flags).zip(flags).map { case (flag, word) => if (FileFlags(flag)) ship(word) else word }

    // Shipped files are in an executor's working folder or, in local mode, in the driver's SparkFiles.
    // A Seq is not split on spaces, and in ISO-8859-1 each character is one byte, whatever the JVM's charset.
    def pipe(lines: RDD[String], program: String, more: String*): RDD[String] = {
      val script = """[ -e "$1" ] || cd "$0" || exit; exec "$@""""
      val command = Seq("sh", "-c", script, SparkFiles.getRootDirectory(), "./" + ship(s"$binDir/$program"))
      lines.pipe(command ++ shipped ++ Seq("--partitions", partitions.toString) ++ more, encoding = ISO_8859_1.name)
    }

    // The rank keeps a list in order, and lets a later row win.
    val sources = rows.getNumPartitions
    val ranked = rows.mapPartitionsWithIndex { (index, part) =>
      Iterator(s"#shardload part $index/$sources") ++ part.map(new String(_, ISO_8859_1))
    }
    val routed = pipe(ranked, "partitioner", "--part", "stdin")
    val sorted = routed.map((_, null)).repartitionAndSortWithinPartitions(new ByToken(partitions)).keys
    pipe(sorted, "reducer").collect()
  }

  /** The lines of text files, byte for byte and in the order of their names, which textFile does not promise. */
  def readLines(context: SparkContext, input: String): RDD[Array[Byte]] = {
    val settings = new JobConf(context.hadoopConfiguration)
    settings.set("textinputformat.record.delimiter", "\n") // or a carriage return in a value would end its row
    FileInputFormat.setInputPaths(settings, input)
    context
      .hadoopRDD(settings, classOf[SortedTextInput], classOf[LongWritable], classOf[Text])
      .map(_._2.copyBytes())
  }

  class SortedTextInput extends TextInputFormat {
    override def listStatus(job: JobConf) = super.listStatus(job).sortBy(_.getPath.toString)
  }

  def run(context: SparkContext, args: Array[String]): Array[String] = args.toSeq match {
    case Seq(binDir, input, partitions, flags @ _*) => load(readLines(context, input), binDir, partitions.toInt, flags)
    case _ => throw new IllegalArgumentException("usage: ShardloadExample BIN_DIR INPUT PARTITIONS FLAG...")
  }

  def main(args: Array[String]): Unit = {
    val context = SparkContext.getOrCreate()
    try run(context, args).foreach(println)
    finally context.stop()
  }
}
